"""How a model is told what was recalled."""

from tuffy_tui.core.entries import Recalled

_FROM_THIS_CHAT = "[From earlier in this chat, in case it helps:"
_FROM_MEMORY = "[From your memory of other chats, in case it helps:"


def recalled_text(recalled: Recalled) -> str:
    groups = ((_FROM_MEMORY, recalled.memories), (_FROM_THIS_CHAT, recalled.passages))
    return "\n\n".join("\n".join([heading, *lines]) + "]" for heading, lines in groups if lines)
