"""Following a turn's events, and reading its answer aloud."""

import asyncio
from collections.abc import Awaitable, Callable

from textual.worker import Worker

from tuffy_tui.core.entries import Prompt, Reply
from tuffy_tui.core.events import Event, Recorded, Result, Retry, TextDelta, TextWasReasoning
from tuffy_tui.voice.sentences import SentenceSplitter
from tuffy_tui.voice.speech import Speech
from tuffy_tui.voice.speech_queue import SpeechQueue


class Narrator:
    """Reads replies aloud. While it `is_muted`, which lasts until the next message, nothing is read."""

    def __init__(self, speech: Speech, run: Callable[[Callable[[], Awaitable[None]]], Worker[None]]) -> None:
        self.is_muted = False
        self._speech, self._run = speech, run
        self._sentences = SentenceSplitter()
        self._open: SpeechQueue | None = None
        self._readings: dict[SpeechQueue, Worker[None]] = {}
        self._one_at_a_time = asyncio.Lock()

    @property
    def is_speaking(self) -> bool:
        return bool(self._readings)

    def take(self, event: Event) -> None:
        match event:
            case TextDelta() if not self.is_muted:
                self.say(self._sentences.add(event.text))
            case Retry() | TextWasReasoning():  # The answer starts afresh.
                self.silence()
            case Recorded() if isinstance(event.entry.body, Prompt):
                self.is_muted = False
            case Recorded() if isinstance(event.entry.body, Reply) and event.entry.body.outcome == "interrupted":
                self.silence()
            case Recorded() if isinstance(event.entry.body, Reply):
                self._end_reply()
            case Result():
                self.silence() if event.outcome == "interrupted" else self._end_reply()
                self.is_muted = False

    def say(self, sentences: list[str]) -> None:
        if not sentences or self.is_muted:
            return
        if not self._open:
            self._open = reading = self._speech.reading()
            self._readings[reading] = self._run(lambda: self._read(reading))
        self._open.add(sentences)

    def announce(self, sentence: str) -> None:
        self.say([sentence])
        self._end_reply()

    def silence(self) -> None:
        readings, self._readings, self._open, self._sentences = self._readings, {}, None, SentenceSplitter()
        for worker in readings.values():
            worker.cancel()

    def _end_reply(self) -> None:
        self.say(self._sentences.finish())
        if self._open:
            self._open.end()
        self._open, self._sentences = None, SentenceSplitter()

    async def _read(self, reading: SpeechQueue) -> None:
        try:
            async with self._one_at_a_time:
                await self._speech.read(reading)
        finally:
            self._readings.pop(reading, None)
