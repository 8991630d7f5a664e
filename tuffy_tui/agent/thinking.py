"""Switching a chat's reasoning on and off."""

from tuffy_tui.agent.journal import Journal
from tuffy_tui.context.history import think_setting
from tuffy_tui.core.entries import Reply, Think
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.events import Emit
from tuffy_tui.core.messages import Request
from tuffy_tui.core.presets import EFFORTS
from tuffy_tui.providers.base import Provider, with_defaults

THINK_SETTINGS = ("on", "off", "default", *EFFORTS)


async def set_thinking(journal: Journal, provider: Provider, setting: str, emit: Emit) -> None:
    """With no `setting`, the opposite of what holds now."""
    if not provider.abilities.switches_reasoning and setting != "default":
        raise UsageError(f"{provider.name} has no switch for reasoning.", "Pick a model that reasons.")
    await journal.add(Think(setting or ("off" if _is_thinking(journal, provider) else "on")), emit=emit)


def _is_thinking(journal: Journal, provider: Provider) -> bool:
    """If nothing is set, the model's last reply shows what it does by itself."""
    if (setting := think_setting(journal.entries)) != "default":
        return setting != "off"
    if (preset := with_defaults(Request((), ""), provider.preset).think) is not None:
        return preset
    replies = (entry.body for entry in reversed(journal.entries) if isinstance(entry.body, Reply))
    return next((bool(reply.reasoning) for reply in replies if reply.origin == provider.origin), False)
