"""The wide layout's pane of recent chats."""

from textual.widget import Widget

from tuffy_tui.ui.desk import Desk


class RecentPane(Widget):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk
        self.display = False

    def show(self) -> None:
        """Called on every change of the desk's state."""
