"""One recording, from the microphone to its text. The sound passes through memory only."""

import asyncio
import re
from contextlib import aclosing
from pathlib import Path
from typing import NamedTuple

from tuffy_tui.config.sections import VoiceSettings
from tuffy_tui.core.errors import TuffyError
from tuffy_tui.engine.protocol import Json
from tuffy_tui.voice.processes import LazyProcess

_UNSPACED = re.compile("[\u0e00-\u0e7f\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]")


class DictationResult(NamedTuple):
    """A dictation's result. `is_dead` means that the microphone gave only zeros.

    `ending` is `pause`, `key`, `nothing` (no speech), `length` or `lost` (the device failed).
    """

    text: str
    ending: str
    device: str
    is_dead: bool
    error: TuffyError | None = None  # If set, the text may be incomplete.


class Dictation:
    """Records and transcribes at the same time. `stage` is `opening`, `listening` or `transcribing`."""

    def __init__(self, devices: LazyProcess, whisper: LazyProcess, model: Path, settings: VoiceSettings) -> None:
        self.stage = "opening"
        self.loudness = self.seconds = 0.0
        self.has_speech = False
        self._devices, self._whisper, self._settings = devices, whisper, settings
        self._model = {"folder": str(model), "language": settings.language}
        self._finishing = asyncio.Event()
        self._tasks: list[asyncio.Task[Json]] = []
        self._pieces: dict[int, asyncio.Task[Json]] = {}

    def finish(self) -> None:
        self._finishing.set()

    async def run(self) -> DictationResult:
        end: Json = {"ending": "lost", "device": "", "is_dead": False}
        text, errors = "", []
        try:
            try:
                end = await self._record()
            except TuffyError as error:
                errors.append(error)
            self.stage = "transcribing"
            for _, piece in sorted(self._pieces.items()):
                try:
                    words = (await piece)["text"]
                    text += gap_between(text, words) + words
                except TuffyError as error:
                    errors.append(error)
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
        if errors and not text:
            raise errors[0]
        return DictationResult(text, end["ending"], end["device"], end["is_dead"], errors[0] if errors else None)

    async def _record(self) -> Json:
        child, loading = await self._devices.get(), None
        args = {"microphone": self._settings.microphone, "pause_seconds": self._settings.pause_seconds}
        async with aclosing(child.stream("record", args, on_sent=self._forward_finish_to)) as events:
            async for event in events:
                loading = loading or self._ask_whisper("load", {})  # Only now, so as not to delay the microphone.
                if loading.done():
                    loading.result()  # Nobody should speak for minutes to a model that is not there.
                if "loudness" in event:
                    self.stage, self.has_speech = "listening", event["has_speech"]
                    self.loudness, self.seconds = event["loudness"], event["seconds"]
                elif "sound" in event:
                    if stale := self._pieces.get(event["number"]):
                        stale.cancel()
                    self._pieces[event["number"]] = self._ask_whisper("transcribe", {"sound": event["sound"]})
        if loading and self._pieces:
            self.stage = "transcribing"
            await loading
        return event

    def _forward_finish_to(self, request: int) -> None:
        async def pass_on_finish() -> Json:
            await self._finishing.wait()
            return await (await self._devices.get()).call("finish", {"request": request}, at_once=True)

        self._tasks.append(asyncio.create_task(pass_on_finish()))

    def _ask_whisper(self, op: str, args: Json) -> asyncio.Task[Json]:
        async def ask() -> Json:
            return await (await self._whisper.get()).call(op, self._model | args)

        self._tasks.append(asyncio.create_task(ask()))
        return self._tasks[-1]


def gap_between(before: str, after: str) -> str:
    """A space, where the two would otherwise run together in a script that has spaces."""
    left, right = before[-1:], after[:1]
    is_apart = not (left.strip() and right.strip()) or left in "([{“‘" or right in ".,;:!?)]}”’"
    return "" if is_apart or _UNSPACED.match(left) or _UNSPACED.match(right) else " "
