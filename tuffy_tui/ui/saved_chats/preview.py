"""The preview of a saved chat: its last messages, or those around a search's hit."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content, Span

from tuffy_tui.app.saved_chats import Row
from tuffy_tui.core.attachments import split
from tuffy_tui.core.entries import Entry, Prompt, Reply
from tuffy_tui.core.paths import abbreviated
from tuffy_tui.core.pictures import text_of
from tuffy_tui.core.session_info import SessionInfo, shown_title
from tuffy_tui.models.names import model_name
from tuffy_tui.text.formatting import counted, one_line, printable
from tuffy_tui.text.matching import marks_in
from tuffy_tui.text.model_names import short_name
from tuffy_tui.ui.browsing.rows import when
from tuffy_tui.ui.saved_chats.listing import star
from tuffy_tui.ui.transcript.items import BLANK, GUTTER, Item
from tuffy_tui.ui.transcript.lines import Line
from tuffy_tui.ui.transcript.markdown.document import Document
from tuffy_tui.ui.transcript.marks import Marks, folded
from tuffy_tui.ui.transcript.palette import Palette
from tuffy_tui.ui.transcript.prompt_item import banded
from tuffy_tui.ui.transcript.widget import Transcript
from tuffy_tui.ui.widgets import MUTED, Readout

MESSAGES = 7
_MARK = "bold underline $text-warning"
_AROUND, _BEFORE_A_HIT, _AFTER_A_HIT = 500, 160, 1500
_LINES_BEFORE_A_HIT = 3
_CELLS_AFTER_A_MARK = 10
_SIGNS = re.compile(r"`+|(?<![\w*])\*\*(?=\w)|(?<=\S)\*\*(?![\w*])|(?<!\S)##+ ")  # Of Markdown, in a snippet.
_FENCE = re.compile(r"^ *(```+|~~~+)", re.MULTILINE)


def marked(text: str, marks: Iterable[tuple[int, int]], style: str = "") -> Content:
    """The text with those ranges highlighted, and `style` on the rest."""
    edges = [0, *(edge for mark in marks for edge in mark), len(text)]
    styles = (_MARK if number % 2 else style for number in range(len(edges)))
    return Content(
        text, [Span(*span) for span in zip(edges, edges[1:], styles, strict=False) if span[2] and span[0] < span[1]]
    )


def snippet(row: Row, width: int) -> Content:
    """A hit's snippet, cut at its start if the first mark would not fit, as happens with wide scripts."""
    whole = marked(row.snippet, row.marks, MUTED)
    start, end = row.marks[0] if row.marks else (0, 0)
    room = width - _CELLS_AFTER_A_MARK
    cut = next((cut for cut in range(start) if cell_len(row.snippet[cut:end]) <= room), start)
    shown = Content.styled("…", MUTED) + whole[cut:] if cut else whole
    edges = [0, *(edge for sign in _SIGNS.finditer(shown.plain) for edge in sign.span()), len(shown)]
    return Content().join(shown[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def facts(info: SessionInfo) -> list[str]:
    model = info.model and short_name(model_name(Path(info.model)))
    return [one_line(each) for each in (counted(info.messages, "message"), abbreviated(info.folder), model) if each]


class Excerpt(Item):
    """A part of a message, drawn as the chat would draw it, with nothing to click but its links."""

    def __init__(self, text: str, query: str, *, is_prompt: bool, is_hit: bool) -> None:
        self.text = text
        self.is_hit = is_hit
        self.terms = {folded(text[start:end]) for start, end in marks_in(text, query)}
        self._is_prompt = is_prompt

    def lines(self, width: int, palette: Palette) -> list[Line]:
        if self._is_prompt:
            return banded(self.text, width, palette)
        return Document(BLANK, offers_copies=False).lines(self.text, width - GUTTER, palette)


def excerpts(entries: Sequence[Entry], row: Row, query: str) -> list[Excerpt]:
    """What to show of each message. It can take a moment, since a message can be a whole book."""
    shown = []
    for entry in entries:
        if isinstance(body := entry.body, Prompt | Reply):
            is_hit = entry.id == row.entry
            if text := _around_hit(body, row, query) if is_hit else _start_of(body):
                shown.append(Excerpt(text, query, is_prompt=isinstance(body, Prompt), is_hit=is_hit))
    return shown


def _start_of(body: Prompt | Reply) -> str:
    attachments, typed = split(body.text) if isinstance(body, Prompt) else ([], body.text)
    chips = [f"[{one_line(each.name, 60) or 'Pasted text'}]" for each in attachments[:5]]
    text = "\n".join(filter(None, [" ".join(chips), typed.strip()]))
    return _cleaned(text[:_AROUND]) + ("…" if len(text) > _AROUND else "")


def _around_hit(body: Prompt | Reply, row: Row, query: str) -> str:
    """The part of a message around a hit, found by the snippet's words, since its white space differs."""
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
    fences = _FENCE.findall(text, 0, start) if isinstance(body, Reply) else []
    reopened = f"{fences[-1]}\n" if len(fences) % 2 else ""  # Or the code would be prose, and the prose after it code.
    cut = "…\n" if text[start - 1 : start] == "\n" else ("…" if start else "")
    return reopened + cut + _cleaned(text[start:end]) + ("…" if end < len(text) else "")


def _cleaned(text: str) -> str:
    return printable(text.rstrip().lstrip("\n")).expandtabs(4)


class Preview(Vertical):
    def __init__(self) -> None:
        super().__init__()
        self._heading = Readout(id="heading")
        self._page = Transcript(starts_at_the_top=True)

    def compose(self) -> ComposeResult:
        yield self._heading
        yield self._page

    def show(self, row: Row | None, messages: Sequence[Excerpt] = ()) -> None:
        heading = Content()
        if row:
            details = " · ".join([when(row.info.updated), *facts(row.info), row.info.id])
            heading = Content.assemble(star(row.info), (shown_title(row.info), "bold"), "\n", (details, MUTED))
        self._heading.show(heading)
        self._page.reset(messages)
        if hit := next((message for message in messages if message.is_hit), None):
            terms = {term for message in messages for term in message.terms}
            self._page.mark(Marks(hit, list(terms), everywhere=True))

    def scroll_lines(self, lines: int) -> None:
        self._page.scroll_relative(y=lines, animate=False)
