"""The commands for pictures."""

from typing import TYPE_CHECKING

from tuffy_tui.core.attachments import PICTURE_NAMES
from tuffy_tui.ui.commands.command import Command

if TYPE_CHECKING:
    from tuffy_tui.ui.screen import ChatScreen


async def attach_picture(screen: "ChatScreen", path: str) -> None:
    if path:
        screen.attacher.attach_named(path, screen.attacher.pictures.attach)
    elif screen.composer.text:
        screen.composer.insert_at_cursor(" @")
    else:
        screen.composer.set_text("/image ", is_new=True)


async def paste_picture(screen: "ChatScreen", _: str) -> None:
    screen.attacher.pictures.paste()


COMMANDS = (
    Command("image", "Attach a picture", attach_picture, argument="PATH", files=PICTURE_NAMES),
    Command("paste", "Attach the picture on the clipboard, as Ctrl+V does", paste_picture),
)
