"""The commands for writing, finding and settings."""

from typing import TYPE_CHECKING

from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.settings import suggestion
from tuffy_tui.ui.commands.command import Command

if TYPE_CHECKING:
    from tuffy_tui.ui.screen import ChatScreen


async def pick_theme(screen: "ChatScreen", theme: str) -> None:
    if not theme:
        screen.app.search_themes()
    elif theme in screen.app.available_themes:
        screen.app.theme = theme
        screen.toast(f'To keep it, put theme = "{theme}" in config.toml.')
    else:
        raise UsageError(f"There is no theme {theme}.", suggestion(theme, list(screen.app.available_themes)))


COMMANDS = (
    Command(
        "theme",
        "Change the colours",
        pick_theme,
        argument="NAME",
        choices=lambda screen: screen.app.available_themes,
    ),
)
