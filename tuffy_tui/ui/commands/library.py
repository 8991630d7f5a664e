"""The commands for saved chats."""

from typing import TYPE_CHECKING

from tuffy_tui.ui.commands.command import Command

if TYPE_CHECKING:
    from tuffy_tui.ui.screen import ChatScreen


async def new(screen: "ChatScreen", _: str) -> None:
    screen.desk.open(None)


async def resume(screen: "ChatScreen", session: str) -> None:
    from tuffy_tui.ui.sessions.browser import SessionsDialog

    conductor = screen.conductor
    if session:
        screen.desk.open(session)
    else:
        sessions = await conductor.runtime.store(lambda store: store.sessions())
        screen.open_dialog(SessionsDialog(sessions, conductor.session.id))


COMMANDS = (
    Command("new", "Start a new chat", new, "ctrl+n"),
    Command("resume", "Browse the saved sessions", resume, "ctrl+r", "ID"),
)
