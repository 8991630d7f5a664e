"""Descriptions of a memory's scope, origin and date, for the screen and the command line."""

from datetime import date

from tuffy_tui.core.memories import Memory
from tuffy_tui.core.paths import abbreviated

_SOURCES = {
    "user": "you wrote it",
    "tool": "the model saved your words",
    "approved": "you approved it",
    "noticed": "noticed in your message",
}
_EPISODES = {"turn": "a turn of a chat", "summary": "a chat's summary"}


def scope_label(memory: Memory) -> str:
    return abbreviated(memory.folder) if memory.folder else "everywhere"


def origin_of(memory: Memory) -> str:
    return _EPISODES.get(memory.kind) or _SOURCES.get(memory.source, memory.source)


def day_of(seconds: float) -> str:
    return date.fromtimestamp(seconds).isoformat()
