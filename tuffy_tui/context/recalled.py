"""How a model is told what was recalled."""

from tuffy_tui.core.entries import Recalled
from tuffy_tui.text.formatting import counted

_FROM_THIS_CHAT = "[From earlier in this chat, in case it helps:"
_FROM_MEMORY = "[What I told you in other chats, in case it helps:"


def amounts(memories: int, passages: int) -> str:
    parts = (f"{memories} {'memory' if memories == 1 else 'memories'}", counted(passages, "passage"))
    return " and ".join(part for part, count in zip(parts, (memories, passages), strict=True) if count)


def recalled_text(recalled: Recalled) -> str:
    groups = ((_FROM_MEMORY, recalled.memories), (_FROM_THIS_CHAT, recalled.passages))
    return "\n\n".join("\n".join([heading, *lines]) + "]" for heading, lines in groups if lines)
