"""A tool call in the transcript: one row that is updated in place, with its output hanging under it."""

import time
from collections.abc import Mapping

from rich.cells import cell_len, set_cell_size

from tuffy_tui.core.messages import Image, ToolResult
from tuffy_tui.core.tool_text import verb_and_subject
from tuffy_tui.text.formatting import counted, one_line, short_duration
from tuffy_tui.ui.keymap import KEYS
from tuffy_tui.ui.transcript.diff import diff_lines
from tuffy_tui.ui.transcript.illustrated import ItemWithPictures
from tuffy_tui.ui.transcript.items import GUTTER, Item, text_span
from tuffy_tui.ui.transcript.lines import BOLD, Line, Span, Toggle, wrap
from tuffy_tui.ui.transcript.palette import Palette
from tuffy_tui.ui.widgets import spinner

_TAIL_ROWS, _DIFF_ROWS = 5, 24
_KEPT_WHILE_LIVE = 4000
_NOT_RUN = {
    "denied": "denied",
    "interrupted": "stopped",
    "skipped": "skipped",
    "held_back": "skipped",
    "cut_off": "cut off",
}
_DELETED = "The picture was deleted when the chat was closed."
_COMMANDS = {"run_shell": "command", "run_python": "code"}


class ToolItem(ItemWithPictures):
    """A tool call, whose `result` is `None` while it runs. Failures, commands and edits show some output."""

    is_gapless = True

    def __init__(
        self, name: str, arguments: Mapping[str, object], *, is_open: bool, is_automatic: bool = False
    ) -> None:
        self.is_open = is_open
        self._is_automatic = is_automatic
        self.result: ToolResult | None = None
        self._name = name
        self._verb, self._subject = verb_and_subject(name, arguments)
        self._source = str(arguments.get(_COMMANDS.get(name, ""), ""))
        self._started = time.monotonic()

    def grow(self, output: str) -> None:
        self.text = (self.text + output)[-_KEPT_WHILE_LIVE:]

    def finish(self, result: ToolResult) -> None:
        self.result, self.text = result, result.text

    def guess_height(self, width: int) -> int:
        return 1

    def lines(self, width: int, palette: Palette) -> list[Line]:
        rule = Span(" " * GUTTER + "│ ", palette.muted)
        lines = [self._heading(width, palette), *(row.behind(rule) for row in self._body(width - GUTTER - 2, palette))]
        for image in self.result.images if self.result else ():
            if image.is_captured and not image.data:
                lines += [row.behind(rule) for row in wrap([Span(_DELETED, palette.muted)], width - GUTTER - 2)]
            lines += self.preview(image, width, Toggle(), is_large=self.is_open)
        return lines

    def _heading(self, width: int, palette: Palette) -> Line:
        result = self.result
        if result is None:
            marker, outcome = Span(f"{spinner(time.monotonic() - self._started)} ", palette.accent), ""
        elif result.error in _NOT_RUN:
            marker, outcome = Span("□ ", palette.muted), _NOT_RUN[result.error]
        else:
            marker = Span("✕ ", palette.error) if result.error else Span("✓ ", palette.string)
            took = short_duration(result.seconds) if result.seconds >= 1 else ""
            outcome = " · ".join(filter(None, [one_line(result.outcome, width // 3), took]))
        outcome = " · ".join(filter(None, ["by Tuffy" if self._is_automatic else "", outcome]))
        verb = one_line(self._verb, max(8, width // 2)).ljust(5)
        room = max(1, width - GUTTER - cell_len(verb) - cell_len(outcome) - 2)
        subject = self._subject if cell_len(self._subject) <= room else set_cell_size(self._subject, room - 1) + "…"
        spans = (
            marker,
            Span(f"{verb} ", BOLD),
            Span(f"{set_cell_size(subject, room)} "),
            Span(outcome, palette.muted),
        )
        return Line([span._replace(action=Toggle()) for span in spans], margin=GUTTER)

    def _body(self, width: int, palette: Palette) -> list[Line]:
        result, text = self.result, self.text.strip("\n")

        def rows(text: str) -> list[Line]:
            return wrap([text_span(text, palette.muted)], width) if text else []

        def more(hidden: str) -> list[Line]:
            how = KEYS.label("unfold").lower() or "click"
            return [Line((Span(f"… {hidden} · {how} to expand", palette.muted, Toggle()),), margin=None)]

        if result and result.diff:
            lines = diff_lines(result.diff, width, palette)
            hidden = 0 if self.is_open else max(0, len(lines) - _DIFF_ROWS)
            warning = (
                wrap([text_span(text.partition(". ")[2], palette.warning)], width) if "syntax" in result.outcome else []
            )
            return lines[: len(lines) - hidden] + (more(counted(hidden, "more row")) if hidden else []) + warning
        if self.is_open and result:
            is_cut = "\n" in self._source or cell_len(self._source) > width - 30
            return (wrap([text_span(self._source)], width) if is_cut else []) + rows(text)
        if result and (result.error in _NOT_RUN or not (result.error or self._name in _COMMANDS)):
            return rows(text) if result.error == "denied" and not text.startswith("The user denied this. Do") else []
        shown = rows("\n".join(text.split("\n")[-_TAIL_ROWS:])[-2 * _TAIL_ROWS * width :])
        hidden = text.count("\n") + 1 - _TAIL_ROWS
        note = more(counted(hidden, "earlier line") if hidden > 0 else "more")
        return (note if result and (hidden > 0 or len(shown) > _TAIL_ROWS) else []) + shown[-_TAIL_ROWS:]


class TextItem(Item):
    """Text in full, for a page of its own."""

    is_gapless = True

    def __init__(self, text: str, *, is_diff: bool = False) -> None:
        self.text = text
        self._is_diff = is_diff

    def lines(self, width: int, palette: Palette) -> list[Line]:
        return diff_lines(self.text, width, palette) if self._is_diff else wrap([text_span(self.text)], width)


class PictureItem(TextItem, ItemWithPictures):
    """A picture, for a page of its own."""

    def __init__(self, image: Image) -> None:
        super().__init__(f"It is sent at {image.width}×{image.height} pixels, in {-(-image.size // 1000):,} kB.")
        self._image = image

    def lines(self, width: int, palette: Palette) -> list[Line]:
        return [*super().lines(width, palette), *self.preview(self._image, width, None, is_large=True)]
