"""A slash command."""

from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tuffy_tui.ui.screen import ChatScreen


class Command(NamedTuple):
    """If its argument is a path, `files` is a pattern for the names of those that are offered."""

    name: str
    help: str
    run: Callable[["ChatScreen", str], Awaitable[None]]
    key: str = ""
    argument: str = ""
    choices: Callable[["ChatScreen"], Iterable[str]] = lambda _: ()
    files: str = ""
    takes_folders: bool = False

    @property
    def usage(self) -> str:
        return f"/{self.name} [{self.argument}]" if self.argument else f"/{self.name}"
