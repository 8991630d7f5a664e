"""The commands for voice."""

from typing import TYPE_CHECKING

from tuffy_tui.core.errors import UsageError
from tuffy_tui.ui.commands.command import Command

if TYPE_CHECKING:
    from tuffy_tui.ui.screen import ChatScreen

_SWITCH = ("on", "off")


async def dictate(screen: "ChatScreen", _: str) -> None:
    (await screen.start_voice()).dictate()


async def voice(screen: "ChatScreen", wish: str) -> None:
    if wish and wish.lower() not in _SWITCH:
        raise UsageError(f"/voice takes on or off, and not {wish}.", "On its own, it switches between them.")
    control = await screen.start_voice()
    control.switch(wish.lower() == "on" if wish else not control.is_wanted)


COMMANDS = (
    Command("dictate", "Speak in place of typing, or stop speaking", dictate, "ctrl+t"),
    Command("voice", "Talk hands-free, with replies read aloud", voice, argument="on|off", choices=lambda _: _SWITCH),
)
