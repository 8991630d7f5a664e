"""Text of several lines to write in."""

from textual.geometry import Offset
from textual.widgets import TextArea


class TextBox(TextArea):
    def scroll_cursor_visible(self, center: bool = False, animate: bool = False) -> Offset:
        """An undo drops the scrollbar before it moves the cursor, and Textual would look for a line that has gone."""
        if self.cursor_location[0] >= self.document.line_count:
            return Offset()
        return super().scroll_cursor_visible(center, animate)
