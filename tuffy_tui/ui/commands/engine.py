"""The command that frees a local model's memory."""

from typing import TYPE_CHECKING

from tuffy_tui.core.errors import UsageError
from tuffy_tui.ui.commands.command import Command

if TYPE_CHECKING:
    from tuffy_tui.ui.screen import ChatScreen


async def unload(screen: "ChatScreen", _: str) -> None:
    conductor = screen.conductor
    provider = conductor.runtime.slot.provider
    if not (conductor.loading or (provider and provider.is_local and provider.is_ready)):
        raise UsageError("This chat has no local model loaded.", "There is no memory to free.")
    conductor.enqueue("/unload", conductor.session.unload_model)


COMMANDS = (Command("unload", "Free the local model's memory until it is needed", unload),)
