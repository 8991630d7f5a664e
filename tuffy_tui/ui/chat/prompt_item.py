"""A user's message in the transcript."""

from tuffy_tui.core.entries import Prompt
from tuffy_tui.core.text import counted
from tuffy_tui.ui.chat.items import BLANK, Item, marked, text_span
from tuffy_tui.ui.chat.lines import Line, Span, Toggle
from tuffy_tui.ui.chat.palette import Palette

_PROMPT_ROWS = 20


class PromptItem(Item):
    def __init__(self, prompt: Prompt) -> None:
        self.text = prompt.text
        self._notes = [note.text for note in prompt.notes]

    def guess_height(self, width: int) -> int:
        return min(super().guess_height(width), _PROMPT_ROWS)

    def lines(self, width: int, palette: Palette) -> list[Line]:
        text = self.text if self.is_open else self.text[: 2 * _PROMPT_ROWS * width]
        lines = marked(Span("❯ ", palette.accent), [text_span(text)], width)
        if len(lines) > _PROMPT_ROWS or text != self.text:
            size = (
                counted(self.text.count("\n") + 1, "line")
                if "\n" in self.text
                else counted(len(self.text), "character")
            )
            fold = Span("▾ Show less" if self.is_open else f"▸ Show all {size}", palette.muted, Toggle())
            lines = [*(lines if self.is_open else lines[: _PROMPT_ROWS // 2]), Line((BLANK, fold), margin=None)]
        for line in lines:
            line.fill = palette.band
        for note in self._notes:
            lines += marked(BLANK, [text_span(f"Sent with it: {note}", palette.muted)], width)
        return lines
