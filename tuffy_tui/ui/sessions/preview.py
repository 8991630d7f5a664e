"""A glimpse of a chat: its last messages, or those around a search's hit."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.content import Content, Span
from textual.widgets import Static

from tuffy_tui.core.attachments import split
from tuffy_tui.core.entries import Entry, Prompt, Reply, SessionInfo
from tuffy_tui.core.paths import abbreviated
from tuffy_tui.core.text import counted, one_line, printable
from tuffy_tui.models.library import model_name
from tuffy_tui.store.index import text_of
from tuffy_tui.store.matching import marks_in
from tuffy_tui.ui.sessions.listing import Row, star, title, when
from tuffy_tui.ui.widgets import MUTED, Readout

MESSAGES = 7
_MARK = "bold underline $text-warning"
_AROUND, _BEFORE_A_HIT, _AFTER_A_HIT = 500, 160, 1500
_LINES_BEFORE_A_HIT = 3
_CELLS_AFTER_A_MARK = 10


def marked(text: str, marks: Iterable[tuple[int, int]], style: str = "") -> Content:
    """`style` is for what lies between the marks."""
    edges = [0, *(edge for mark in marks for edge in mark), len(text)]
    styles = (_MARK if number % 2 else style for number in range(len(edges)))
    return Content(
        text, [Span(*span) for span in zip(edges, edges[1:], styles, strict=False) if span[2] and span[0] < span[1]]
    )


def snippet(row: Row, width: int) -> Content:
    """What leads up to the first mark gives way to it, since a wide script can fill a narrow list with that."""
    whole = marked(row.snippet, row.marks, MUTED)
    start, end = row.marks[0] if row.marks else (0, 0)
    room = width - _CELLS_AFTER_A_MARK
    cut = next((cut for cut in range(start) if cell_len(row.snippet[cut:end]) <= room), start)
    return Content.styled("…", MUTED) + whole[cut:] if cut else whole


def facts(info: SessionInfo) -> list[str]:
    model = info.model and model_name(Path(info.model))
    return [one_line(each) for each in (counted(info.messages, "message"), abbreviated(info.folder), model) if each]


def excerpts(entries: Sequence[Entry], row: Row, query: str) -> list[tuple[Entry, Content]]:
    """What to show of each message. It can take a moment, since a message can be a whole book."""
    shown = []
    for entry in entries:
        if isinstance(body := entry.body, Prompt | Reply):
            text = _around_hit(body, row, query) if entry.id == row.entry else _opening(body)
            shown.append((entry, marked(text, marks_in(text, query))))
    return shown


def _opening(body: Prompt | Reply) -> str:
    attachments, typed = split(body.text) if isinstance(body, Prompt) else ([], body.text)
    chips = [f"[{one_line(each.name, 60) or 'Pasted text'}]" for each in attachments[:5]]
    text = "\n".join(filter(None, [" ".join(chips), typed.strip()]))
    return _cleaned(text[:_AROUND]) + "…" * (len(text) > _AROUND)


def _around_hit(body: Prompt | Reply, row: Row, query: str) -> str:
    """The snippet says where the hit is, but for its white space."""
    text = text_of(body)
    if len(text) <= _AROUND and (marks := marks_in(text, query)):
        place = marks[0][0]
    else:
        words = row.snippet.strip("…").split()[:12]
        found = re.search(r"\s+".join(map(re.escape, words)), text)
        if not found:
            return row.snippet
        place = found.start()
    start = max(0, place - _BEFORE_A_HIT)
    start = place - len("\n".join(text[start:place].split("\n")[-_LINES_BEFORE_A_HIT:]))
    end = place + _AFTER_A_HIT
    return "…" * bool(start) + _cleaned(text[start:end]) + "…" * (end < len(text))


def _cleaned(text: str) -> str:
    return printable(text.strip()).expandtabs(4)


class Preview(Vertical):
    def __init__(self) -> None:
        super().__init__()
        self._heading = Readout(id="heading")
        self._page = VerticalScroll(can_focus=False)
        self._messages = [Static(markup=False) for _ in range(MESSAGES)]

    def compose(self) -> ComposeResult:
        yield self._heading
        with self._page:
            yield from self._messages

    def show(self, row: Row | None, messages: Sequence[tuple[Entry, Content]] = ()) -> None:
        heading = Content()
        if row:
            details = " · ".join([when(row.info.updated), *facts(row.info), row.info.id])
            heading = Content.assemble(star(row.info), (title(row.info), "bold"), "\n", (details, MUTED))
        self._heading.show(heading)
        for widget in self._messages[len(messages) :]:
            widget.display = False
        hit = None
        for widget, (entry, content) in zip(self._messages, messages, strict=False):
            is_prompt, is_hit = isinstance(entry.body, Prompt), bool(row and entry.id == row.entry)
            widget.update(Content.assemble(("❯ " * is_prompt, "$text-primary"), content))
            widget.set_classes(["-prompt"] * is_prompt + ["-hit"] * is_hit)
            widget.display = True
            hit = widget if is_hit else hit
        self.call_after_refresh(self._reveal, hit)

    def scroll_lines(self, lines: int) -> None:
        self._page.scroll_relative(y=lines, animate=False)

    def _reveal(self, hit: Static | None) -> None:
        y = hit.virtual_region.y - self._page.size.height // 4 if hit else self._page.max_scroll_y
        self._page.scroll_to(y=y, animate=False, immediate=True)
