"""What a test tells a fake service to offer and to say."""

import json
import threading
import time
from dataclasses import dataclass, field


@dataclass
class Model:
    name: str
    reasons: bool = True
    tools: bool = True
    vision: bool = True
    embeds: bool = False
    older: bool = False  # Anthropic and Gemini: thinks by budget only.
    max_output: int = 16384
    off: str = "disabled"  # Anthropic: the type that turns thinking off, if any does.
    is_loaded: bool = True  # LM Studio


@dataclass
class Answer:
    """A streamed reply. Its `fault` strikes between the text and the calls."""

    text: str = "Fine."
    reasoning: str = ""
    calls: tuple = ()
    stop: str = "end"
    usage: bool = True
    fault: str | None = None
    cost: float | None = None
    per_second: float = 0
    release: threading.Event = field(default_factory=threading.Event)

    def pieces(self, text):
        started = time.monotonic()
        for number, at in enumerate(range(0, len(text), 4)):
            if self.per_second:
                time.sleep(max(0, started + number / self.per_second - time.monotonic()))
            yield text[at : at + 4]


@dataclass
class Fail:
    kind: str
    retry_after: float | str | None = None


def as_text(value):
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
