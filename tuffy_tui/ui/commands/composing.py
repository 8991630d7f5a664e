"""The commands for writing a message: attachments, the editor and dictation."""

from tuffy_tui.app.commands.command import Command
from tuffy_tui.core.attachments import PICTURE_NAMES
from tuffy_tui.core.errors import UsageError
from tuffy_tui.text.formatting import counted
from tuffy_tui.ui.screen import ChatScreen


async def attach(screen: ChatScreen, path: str) -> None:
    composer = screen.composer
    if path:
        screen.attacher.attach_named(path, screen.attacher.attach)
    else:
        composer.insert_at_cursor(" @" if composer.cursor_location[1] else "@")


async def show_attachments(screen: ChatScreen, number: str) -> None:
    from tuffy_tui.ui.composer.dialog import AttachmentsDialog

    if not (count := len(screen.composer.attachments)):
        raise UsageError("Nothing is attached.", "@ attaches a file, and ! the output of a command.")
    if number and number not in map(str, range(1, count + 1)):
        raise UsageError(f"The message has {counted(count, 'attachment')}.", "/attachments lists them.")
    screen.open_dialog(AttachmentsDialog(screen, screen.attacher, int(number or count) - 1))


async def open_editor(screen: ChatScreen, _: str) -> None:
    from tuffy_tui.ui.composer.editor import edit_draft

    await edit_draft(screen)


async def attach_picture(screen: ChatScreen, path: str) -> None:
    if path:
        screen.attacher.attach_named(path, screen.attacher.pictures.attach)
    elif screen.composer.text:
        screen.composer.insert_at_cursor(" @")
    else:
        screen.composer.set_text("/image ", is_new=True)


async def paste_picture(screen: ChatScreen, _: str) -> None:
    screen.attacher.pictures.paste()


async def dictate(screen: ChatScreen, _: str) -> None:
    (await screen.start_voice()).dictate()


async def voice(screen: ChatScreen, argument: str) -> None:
    if argument and argument.lower() not in ("on", "off"):
        raise UsageError(f"/voice takes on or off, and not {argument}.", "On its own, it switches between them.")
    control = await screen.start_voice()
    control.switch(argument.lower() == "on" if argument else not control.is_wanted)


COMMANDS: tuple[Command[ChatScreen], ...] = (
    Command("attach", "Attach a file, a folder or a picture", attach, argument="PATH", files=".", takes_folders=True),
    Command("attachments", "Read or remove what is attached", show_attachments, "f4", "N"),
    Command("editor", "Write the message in your own editor", open_editor, "ctrl+g"),
    Command("image", "Attach a picture", attach_picture, argument="PATH", files=PICTURE_NAMES),
    Command("paste", "Attach the picture on the clipboard, as Ctrl+V does", paste_picture),
    Command("dictate", "Start or stop dictation", dictate, "ctrl+t"),
    Command(
        "voice", "Talk hands-free, with replies read aloud", voice, argument="on|off", choices=lambda _: ("on", "off")
    ),
)
