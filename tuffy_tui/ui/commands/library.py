"""The commands for saved chats."""

from typing import TYPE_CHECKING

from tuffy_tui.core.entries import SessionInfo
from tuffy_tui.core.errors import UsageError
from tuffy_tui.ui.commands.command import Command

if TYPE_CHECKING:
    from tuffy_tui.ui.screen import ChatScreen


async def new(screen: "ChatScreen", _: str) -> None:
    screen.desk.open(None)


async def resume(screen: "ChatScreen", session: str) -> None:
    if session:
        screen.desk.open(session)
    else:
        from tuffy_tui.ui.saved_chats.browser import SessionsDialog

        screen.open_dialog(SessionsDialog(screen))


async def rename(screen: "ChatScreen", title: str) -> None:
    from tuffy_tui.ui.saved_chats import actions

    await actions.rename(screen, await _this_chat(screen), title)


async def archive(screen: "ChatScreen", _: str) -> None:
    from tuffy_tui.ui.saved_chats import actions

    await actions.archive(screen, await _this_chat(screen))


async def delete(screen: "ChatScreen", _: str) -> None:
    from tuffy_tui.ui.saved_chats import actions

    await actions.delete(screen, await _this_chat(screen))


async def export(screen: "ChatScreen", path: str) -> None:
    from tuffy_tui.ui.saved_chats import actions

    journal = screen.conductor.journal
    if not journal.has_begun:
        raise UsageError("There is nothing to export yet.", "Send a message.")
    await actions.export(screen, journal.info, path)


async def import_chats(screen: "ChatScreen", path: str) -> None:
    from tuffy_tui.ui.saved_chats import importing

    await importing.start(screen, path)


async def _this_chat(screen: "ChatScreen") -> SessionInfo:
    journal = screen.conductor.journal
    if not journal.is_saved:
        raise UsageError("This chat is not saved yet.", "A chat is saved with its first message.")
    return await screen.conductor.runtime.store(lambda store: store.info(journal.info.id))


COMMANDS = (
    Command("new", "Start a new chat", new, "ctrl+n"),
    Command("resume", "Search and browse the saved sessions", resume, "ctrl+r", "ID"),
    Command("rename", "Give this chat a title", rename, argument="TITLE"),
    Command("archive", "Hide this chat from the list, or bring it back", archive),
    Command("delete", "Delete this chat", delete),
    Command("export", "Save this chat as .md or .json", export, argument="PATH"),
    Command(
        "import",
        "Bring in chats from ChatGPT, Claude or a file",
        import_chats,
        argument="PATH",
        files=r"(?i)\.(zip|jsonl?|ndjson)\Z",
        takes_folders=True,
    ),
)
