"""How a turn's end is told: its outcome, the words for the user, and what it says of the model's health."""

import asyncio
from dataclasses import replace

from tuffy_tui.core.entries import Reply, Verdict
from tuffy_tui.core.errors import (
    ContextOverflowError,
    LimitReachedError,
    NoModelError,
    OutOfMemoryError,
    TuffyError,
    UsageError,
)
from tuffy_tui.core.messages import StopReason


def ended(reply: Reply, stop: StopReason | None, error: BaseException | None, *, may_be_silent: bool = False) -> Reply:
    """The reply with its outcome, and with a cause and a remedy if it did not complete."""
    if isinstance(error, TuffyError):
        is_limit = isinstance(error, LimitReachedError)
        return replace(reply, outcome="limit" if is_limit else "failed", problem=error.cause, remedy=error.remedy)
    if isinstance(error, asyncio.CancelledError):
        return replace(reply, outcome="interrupted")
    has_answer = bool(reply.text.strip())
    if stop == "filtered":
        remedy = "Put it another way, or pick another model."
        return replace(reply, outcome="failed", problem="The service's content filter stopped this.", remedy=remedy)
    if stop == "repeating":
        remedy = "/retry asks again. A higher temperature or repeat_penalty may help."
        return replace(reply, outcome="limit", problem="Stopped: the model was repeating itself.", remedy=remedy)
    if stop != "end":
        limit = "The context window filled up" if stop == "window" else "The limit on output was reached"
        if has_answer:
            setting = "--context or /set context" if stop == "window" else "--max-tokens or /set max_tokens"
            remedy = f"/continue asks for the rest. {setting} allows more."
            return replace(reply, outcome="limit", problem=f"{limit}.", remedy=remedy)
        remedy = "/continue or /retry tries again, after /compact or with a higher max_tokens."
        return replace(reply, outcome="limit", problem=f"{limit} before any answer was written.", remedy=remedy)
    if not has_answer and not may_be_silent:
        remedy = "Try again, or pick another model."
        return replace(reply, outcome="failed", problem="The model gave an empty answer.", remedy=remedy)
    return reply


def broken_off(blank: Reply, text: str) -> Reply:
    """An attempt that failed in mid-reply, and is kept beside the turn's own reply."""
    return replace(blank, text=text, outcome="failed", problem="This attempt broke off.", is_spare=True)


def verdict(reply: Reply, error: BaseException | None, *, was_asked: bool) -> Verdict | None:
    """What the turn says of the model's health. `None` if it says nothing."""
    is_ours = isinstance(error, UsageError | NoModelError | ContextOverflowError | asyncio.CancelledError)
    if isinstance(error, LimitReachedError) or (is_ours and not was_asked):
        return None
    if reply.outcome == "interrupted":
        return "interrupted"
    if error:
        return "out_of_memory" if isinstance(error, OutOfMemoryError) else "provider"
    return "ok" if reply.text.strip() or reply.outcome == "completed" else "empty"
