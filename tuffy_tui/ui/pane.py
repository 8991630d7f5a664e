"""What the screen asks of a pane. `panes.py` lists them."""

from typing import ClassVar, Literal

from textual.widget import Widget

from tuffy_tui.ui.desk import Desk


class Pane(Widget):
    SIDE: ClassVar[Literal["left", "right"]] = "left"

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk

    def show(self) -> None:
        """Called on every change of the desk's state, and so it must be quick."""
        raise NotImplementedError

    def reread(self) -> None:
        """For a change to the store that the desk knows nothing of."""
        self.show()
