"""The entry point for dictation and reading aloud, which starts their processes and models on first use."""

import asyncio
from collections.abc import Callable

from tuffy_tui.config.sections import VoiceSettings
from tuffy_tui.core.errors import ChildDiedError, ProviderError, TuffyError
from tuffy_tui.core.events import Notice, Progress
from tuffy_tui.core.paths import Paths
from tuffy_tui.voice import speech_models
from tuffy_tui.voice.dictation import Dictation
from tuffy_tui.voice.processes import LazyProcess, device_names, sound_devices
from tuffy_tui.voice.speech_queue import SpeechQueue
from tuffy_tui.voice.tts_programs import Piper, Reader, SystemVoice, find_piper, find_system_voice, no_reader_error


class Speech:
    def __init__(
        self, paths: Paths, on_progress: Callable[[Progress], None], on_notice: Callable[[Notice], None]
    ) -> None:
        self._paths, self._on_progress, self._on_notice = paths, on_progress, on_notice
        self._devices = sound_devices(paths)
        self._whisper = LazyProcess(speech_models.WHISPER_PROCESS, "The speech model", paths)
        self._reader: Reader | None = None
        self._fallback: Reader | None = None

    async def prepare_to_listen(self, settings: VoiceSettings) -> None:
        await asyncio.to_thread(speech_models.require_voice, "Dictation")
        if not await asyncio.to_thread(speech_models.has_whisper, self._paths, settings.whisper):
            await device_names(self._devices, settings.microphone, "input")  # With none, the download is of no use.
            await speech_models.get_whisper(self._paths, settings.whisper, self._on_progress)

    async def prepare_to_talk(self, settings: VoiceSettings) -> None:
        await asyncio.to_thread(speech_models.require_voice, "Voice mode")
        await device_names(self._devices, settings.microphone, "input", "output")
        await self.close_reader()
        piper, system = await asyncio.to_thread(lambda: (find_piper(), find_system_voice()))
        self._reader = self._fallback = SystemVoice(system, settings.language) if system else None
        if piper and settings.read_by != "system":
            try:
                voice = await speech_models.get_piper_voice(self._paths, settings.read_by, self._on_progress)
                self._reader = await asyncio.to_thread(Piper, piper, voice)
            except TuffyError as error:
                self._fall_back(error)
        if not self._reader:
            raise no_reader_error()
        await self.prepare_to_listen(settings)

    def dictation(self, settings: VoiceSettings) -> Dictation:
        return Dictation(
            self._devices, self._whisper, speech_models.whisper_folder(self._paths, settings.whisper), settings
        )

    def reading(self) -> SpeechQueue:
        return SpeechQueue(self._devices)

    async def warm_up(self) -> None:
        if self._reader:
            try:
                await self._reader.warm_up()
            except ProviderError as error:
                self._fall_back(error)

    async def read(self, reading: SpeechQueue) -> None:
        assert self._reader
        try:
            await reading.run(self._reader)
        except ProviderError as error:
            if isinstance(error, ChildDiedError) or self._reader is self._fallback:
                raise
            self._fall_back(error)
            await reading.run(self._reader)

    async def close_reader(self) -> None:
        if self._reader:
            await self._reader.close()

    async def close(self) -> None:
        """Stop all processes. They start again when they are next needed."""
        await asyncio.gather(self.close_reader(), self._whisper.close(), self._devices.close())

    def _fall_back(self, error: TuffyError) -> None:
        if not self._fallback:
            raise error
        self._reader = self._fallback
        self._on_notice(Notice(f"{error.cause} The system's voice is used instead.", error.remedy, "warning"))
