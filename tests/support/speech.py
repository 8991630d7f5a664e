"""A room with a fake microphone and speaker in it, and the real speech models, fetched once."""

import asyncio
import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
from filelock import FileLock

from tests.support.models import KEPT_IN
from tuffy_tui.config.sections import VoiceSettings
from tuffy_tui.core.paths import Paths
from tuffy_tui.voice import speech_models
from tuffy_tui.voice.child.samples import RATE, Resampler
from tuffy_tui.voice.tts_programs import find_piper

KEPT = Paths(KEPT_IN, KEPT_IN, KEPT_IN)
_PIPER = find_piper()  # Before a test hides it from the app.
_PIPER_RATE = 22_050


def device(name, rate, inputs=0, outputs=0, **more):
    return {
        "name": name,
        "default_samplerate": rate,
        "max_input_channels": inputs,
        "max_output_channels": outputs,
    } | more


MICROPHONE, SPEAKER = device("Desk Mic", 44_100.0, inputs=2), device("Desk Speaker", 48_000.0, outputs=2)


class Room:
    """Its clock runs `speed` times as fast as ours. The first device of each kind is the default."""

    def __init__(self, folder, **setup):
        self.folder, self._said = folder, 0
        self._setup = {"devices": [MICROPHONE, SPEAKER], "noise": 0.002, "speed": 5, "lacks_portaudio": False}
        folder.mkdir()
        for name in ("log", "played"):
            (folder / name).touch()
        self.set(**setup)

    @property
    def environment(self):
        paths = [str(Path(__file__).with_name("audio")), os.environ.get("PYTHONPATH")]
        return {"FAKE_ROOM": str(self.folder), "PYTHONPATH": os.pathsep.join(filter(None, paths))}

    def set(self, **setup):
        self._setup |= setup
        (self.folder / "setup.json").write_text(json.dumps(self._setup))

    def will_hear(self, samples, then="quiet", microphone=MICROPHONE):
        """For the next recording that has nothing to hear. `then` may also be `again` or `unplugged`."""
        self._said += 1
        own = Resampler(RATE, int(microphone["default_samplerate"]))(samples.astype(np.float32))
        np.save(self.folder / f"{self._said:03}-{then}.npy", own)

    @property
    def timeline(self):
        lines = (line.split(" ", 1) for line in (self.folder / "log").read_text().splitlines())
        return [(float(when), what) for when, what in lines]

    @property
    def events(self):
        return [what for _, what in self.timeline]

    @property
    def played(self):
        return Resampler(int(SPEAKER["default_samplerate"]), RATE)(np.fromfile(self.folder / "played", np.float32))


def _fetched(get, name):
    """Raises a DownloadError if the hub does not serve it."""
    KEPT_IN.mkdir(parents=True, exist_ok=True)
    with FileLock(KEPT_IN / "fetching-speech.lock"):
        return asyncio.run(get(KEPT, name, lambda _: None))


def whisper(size="tiny"):
    return _fetched(speech_models.get_whisper, size)


def piper_voice():
    return _fetched(speech_models.get_piper_voice, VoiceSettings().read_by)


def spoken(voice, text):
    """By Piper, with its randomness off. It is kept, since Piper takes seconds to start."""
    kept = KEPT_IN / "spoken" / f"{''.join(filter(str.isalnum, text))[:100]}.npy"
    with FileLock(KEPT_IN / "speaking.lock"):
        if not kept.exists():
            options = ["--output_raw", "--noise_scale", "0", "--noise_w", "0", "--sentence_silence", "0.3"]
            command = [_PIPER, "--model", voice, *options]
            raw = subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout
            kept.parent.mkdir(exist_ok=True)
            np.save(kept, Resampler(_PIPER_RATE, RATE)(np.frombuffer(raw, "<i2").astype(np.float32) / 65536))
        return np.load(kept)


def words(text):
    """Whisper's capitals and stops can differ with the processor."""
    return " ".join(re.sub(r"[.,!?]", "", text).lower().split())


def install_models(home, *kept):
    """Link what was fetched into another home."""
    models = home / "data" / "models"
    models.mkdir(parents=True, exist_ok=True)
    for path in kept:
        name = path.relative_to(KEPT.models).parts[0]
        (models / name).symlink_to(KEPT.models / name)
