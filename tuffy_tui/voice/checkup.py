"""The voice section of `tuffy doctor`. Voice is optional, so nothing that is missing counts as a problem."""

import asyncio
from pathlib import Path
from typing import Any

from tuffy_tui.config.sections import VoiceSettings
from tuffy_tui.core.errors import TuffyError
from tuffy_tui.core.paths import Paths
from tuffy_tui.voice.processes import device_names, sound_devices
from tuffy_tui.voice.speech_models import has_whisper, require_voice
from tuffy_tui.voice.tts_programs import find_piper, find_system_voice, no_reader_error

_SECONDS_FOR_A_DEVICE = 20


async def checkup(paths: Paths, settings: VoiceSettings) -> dict[str, Any]:
    """Report on the audio devices, the speech model and the reader. Devices are listed but not opened."""
    reader = (settings.read_by != "system" and find_piper()) or find_system_voice()
    found: dict[str, str] = {}
    missing, devices = [] if reader else [str(no_reader_error())], sound_devices(paths)
    for kind in ("input", "output"):
        try:
            require_voice("Speech")
            async with asyncio.timeout(_SECONDS_FOR_A_DEVICE):
                found |= await device_names(devices, settings.microphone, kind)
        except TuffyError as error:
            missing.append(str(error))
        except TimeoutError:
            missing.append("The sound system does not answer.")
            break
    await devices.close()
    return {
        "microphone": found.get("input"),
        "speaker": found.get("output"),
        "whisper": settings.whisper,
        "is_downloaded": has_whisper(paths, settings.whisper),
        "read_by": Path(reader).stem if reader else None,
        "lacks": list(dict.fromkeys(missing)),
    }
