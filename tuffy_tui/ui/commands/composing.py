"""The commands for writing, finding and settings."""

import asyncio
from typing import TYPE_CHECKING

from tuffy_tui.config.settings import suggestion
from tuffy_tui.core.errors import UsageError
from tuffy_tui.text.formatting import counted
from tuffy_tui.ui.commands.command import Command

if TYPE_CHECKING:
    from tuffy_tui.ui.screen import ChatScreen


async def attach(screen: "ChatScreen", path: str) -> None:
    composer = screen.composer
    if path:
        screen.attacher.attach_named(path, screen.attacher.attach)
    else:
        composer.insert_at_cursor(" @" if composer.cursor_location[1] else "@")


async def show_attachments(screen: "ChatScreen", number: str) -> None:
    from tuffy_tui.ui.composer.dialog import AttachmentsDialog

    if not (count := len(screen.composer.attachments)):
        raise UsageError("Nothing is attached.", "@ attaches a file, and ! the output of a command.")
    if number and number not in map(str, range(1, count + 1)):
        raise UsageError(f"The message has {counted(count, 'attachment')}.", "/attachments lists them.")
    screen.open_dialog(AttachmentsDialog(screen, int(number or count) - 1))


async def open_editor(screen: "ChatScreen", _: str) -> None:
    from tuffy_tui.ui.composer.editor import edit_draft

    await edit_draft(screen)


async def find(screen: "ChatScreen", text: str) -> None:
    from tuffy_tui.ui.transcript.find import FindBar

    if not (bar := screen.find_bar):
        bar = screen.find_bar = FindBar(screen)
        await screen.mount(bar, after="#stage")
    bar.open(text)


async def show_settings(screen: "ChatScreen", _: str) -> None:
    from tuffy_tui.ui.settings_dialog import SettingsDialog

    await screen.conductor.refresh_models()  # The file may have been edited by hand.
    screen.conductor.announce_change()
    screen.open_dialog(SettingsDialog(screen.conductor, screen.app.theme, sorted(screen.app.available_themes)))


async def pick_theme(screen: "ChatScreen", theme: str) -> None:
    from tuffy_tui.config.writing import set_values

    if not theme:
        await show_settings(screen, "")
    elif theme in screen.app.available_themes:
        screen.app.theme = theme
        await asyncio.to_thread(set_values, screen.conductor.runtime.paths.settings, {"theme": theme})
    else:
        raise UsageError(f"There is no theme {theme}.", suggestion(theme, list(screen.app.available_themes)))


WRITING = (
    Command("attach", "Attach a text file, a PDF or a picture", attach, argument="PATH", files="."),
    Command("attachments", "Read or remove what is attached", show_attachments, "f4", "N"),
    Command("editor", "Write the message in your own editor", open_editor, "ctrl+g"),
)
READING = (Command("find", "Find text in this chat", find, "ctrl+f", "TEXT"),)
SETTINGS = (
    Command("settings", "Set the theme, the system prompt and sampling", show_settings, "f3"),
    Command(
        "theme",
        "Change the colours",
        pick_theme,
        argument="NAME",
        choices=lambda screen: screen.app.available_themes,
    ),
)
