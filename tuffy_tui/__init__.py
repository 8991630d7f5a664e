"""Tuffy: chat with language models, local ones first. Only the names in `__all__` are public."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tuffy_tui.app.session import AgentSession
    from tuffy_tui.core.approval import Approval, Denial
    from tuffy_tui.core.errors import TuffyError
    from tuffy_tui.core.events import (
        Compacted,
        GoalJudged,
        Notice,
        Progress,
        ReasoningDelta,
        Result,
        Retry,
        SentBack,
        TextDelta,
        TextWasReasoning,
        ToolCalled,
        ToolFinished,
        ToolOutput,
    )
    from tuffy_tui.core.messages import Usage
    from tuffy_tui.core.status import ContextUse, Health, Status, Totals

__version__ = "0.1.0"
__all__ = [
    "AgentSession",
    "Approval",
    "Compacted",
    "ContextUse",
    "Denial",
    "GoalJudged",
    "Health",
    "Notice",
    "Progress",
    "ReasoningDelta",
    "Result",
    "Retry",
    "SentBack",
    "Status",
    "TextDelta",
    "TextWasReasoning",
    "ToolCalled",
    "ToolFinished",
    "ToolOutput",
    "Totals",
    "TuffyError",
    "Usage",
]

_HOMES = {
    "AgentSession": "app.session",
    "Approval": "core.approval",
    "Denial": "core.approval",
    "ContextUse": "core.status",
    "Health": "core.status",
    "Status": "core.status",
    "Totals": "core.status",
    "Usage": "core.messages",
    "TuffyError": "core.errors",
}


def __getattr__(name: str) -> object:
    """Import on first use, so that `tuffy --version` and the child processes load none of it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'core.events')}"), name)
