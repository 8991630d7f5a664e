"""What the screen asks of a pane."""

from typing import ClassVar, Literal

from textual.widget import Widget

from tuffy_tui.app.chats import ChatManager


class Pane(Widget):
    SIDE: ClassVar[Literal["left", "right"]] = "left"

    def __init__(self, chats: ChatManager) -> None:
        super().__init__()
        self._chats = chats

    def show(self) -> None:
        """Called on every change of the open chats, and so it must be quick."""
        raise NotImplementedError

    def reread(self) -> None:
        """For a change to the store that the open chats know nothing of."""
        self.show()
