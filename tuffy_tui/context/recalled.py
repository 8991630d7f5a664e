"""How a model is told what was recalled."""

from collections.abc import Iterable

from tuffy_tui.core.entries import Body, Recalled
from tuffy_tui.core.memories import LASTING
from tuffy_tui.text.formatting import counted

_FROM_THIS_CHAT = "[From earlier in this chat, in case it helps:"
_FROM_MEMORY = "[What I told you in other chats, in case it helps:"
_ABOUT_THE_USER = "Background on the user, from other chats. Use it only where it matters to the answer:"
_NOT_ABOUT_YOU = "None of that is about you: you are an AI, with no body, diet or home."


def amounts(memories: int, passages: int) -> str:
    parts = (f"{memories} {'memory' if memories == 1 else 'memories'}", counted(passages, "passage"))
    return " and ".join(part for part, count in zip(parts, (memories, passages), strict=True) if count)


def recalled_text(recalled: Recalled) -> str:
    groups = ((_FROM_MEMORY, recalled.memories), (_FROM_THIS_CHAT, recalled.passages))
    return "\n\n".join("\n".join([heading, *lines]) + "]" for heading, lines in groups if lines)


def lasting_facts_in(body: Body) -> tuple[str, ...]:
    lines = body.memories if isinstance(body, Recalled) else ()
    return tuple(line.removeprefix(LASTING) for line in lines if line.startswith(LASTING))


def about_the_user(facts: Iterable[str]) -> str:
    """Lasting facts as quotations. Without those and the last line, a small model says "I'm vegetarian too"."""
    lines = [
        f"- {fact}" if fact.lower().startswith(("the user", "user")) else f'- The user said: "{fact}"' for fact in facts
    ]
    return "\n".join([_ABOUT_THE_USER, *lines, _NOT_ABOUT_YOU]) if lines else ""
