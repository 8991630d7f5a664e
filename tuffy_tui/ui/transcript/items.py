"""What the transcript shows. Each item turns itself into rows, with its marker in a two-cell gutter."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from rich.style import Style

from tuffy_tui.context.tree import Fork
from tuffy_tui.core.entries import Edit, Reply
from tuffy_tui.core.events import Notice
from tuffy_tui.text.formatting import dollars, printable, short_duration
from tuffy_tui.ui.keymap import KEYS
from tuffy_tui.ui.transcript.lines import (
    BOLD,
    ITALIC,
    PLAIN,
    Action,
    Copy,
    Line,
    RunCommand,
    Span,
    Toggle,
    hanging,
    wrap,
)
from tuffy_tui.ui.transcript.palette import Palette

if TYPE_CHECKING:
    from tuffy_tui.ui.transcript.markdown.document import Document

GUTTER = 2
BLANK = Span(" " * GUTTER)
_LIVE_ROWS = 10
_WIDTH_FOR_ALL_BUTTONS = 70
_WORDMARK = ("▀█▀ █ █ █▀▀ █▀▀ █▄█", " █  █▄█ █▀  █▀   █")
_KEY_WIDTH, _ROWS_FOR_OFFERS = 25, 5
_REASONING_CUTS = {
    "asked": " · you asked for the answer",
    "budget": " · stopped at its budget",
    "repeating": " · stopped, since it was repeating itself",
}


def text_span(text: str, style: Style = PLAIN, action: Action | None = None) -> Span:
    return Span(printable(text).expandtabs(4), style, action)


def marked(marker: Span, spans: Sequence[Span], width: int) -> list[Line]:
    return hanging(marker, wrap(spans, width - GUTTER))


def dotted(spans: Iterable[Span], palette: Palette) -> list[Span]:
    """The spans, with a dot between each two."""
    return [each for span in spans for each in (Span(" · ", palette.muted), span)][1:]


def _links(buttons: Sequence[tuple[str, str]], palette: Palette) -> list[Span]:
    return [Span(label, palette.link, RunCommand(line)) for label, line in buttons]


def _muted_lines(text: str, width: int, palette: Palette, *, is_live: bool) -> list[Line]:
    """Muted text under a heading. While it is being written, only its end is shown or measured."""
    if is_live and len(text) > (shown := 2 * _LIVE_ROWS * width):
        # Start at a paragraph where there is one, so that the rows do not wrap anew with every word.
        start = text.rfind("\n", max(0, len(text) - 2 * shown), len(text) - shown) + 1
        text = text[start or (len(text) // shown - 1) * shown :]
    lines = marked(BLANK, [text_span(text.strip(), palette.muted + ITALIC)], width)
    return lines[-_LIVE_ROWS:] if is_live else lines


class Item:
    """One block of the transcript. After changing it, pass it to `Transcript.redraw`."""

    text = ""
    is_open = False
    is_gapless = False
    is_centred = False  # As the first item, it takes the middle of any rows that are spare.
    entry = ""
    is_dimmed = False
    is_pinned = False
    fork: Fork | None = None
    actions: Sequence[tuple[str, str]] = ()

    def controls(self, palette: Palette) -> list[Span]:
        """The branch arrows, then the `actions`, each a label and a command."""
        spans = []
        if self.fork:
            starts, place = self.fork
            back, on = (RunCommand(f"/{way} {starts[place]}") for way in ("previous", "next"))
            count = Span(f"{place + 1}/{len(starts)}", palette.accent, on)
            spans += [Span("‹ ", palette.accent, back), count, Span(" ›", palette.accent, on)]
        for label, line in self.actions:
            spans += ([Span(" · ", palette.muted)] if spans else []) + [Span(label, palette.link, RunCommand(line))]
        return spans

    def lines(self, width: int, palette: Palette) -> list[Line]:
        return marked(BLANK, [text_span(self.text)], width)

    def drop_rows(self) -> None:
        """Drop any cached rows, since the item is far from the viewport."""

    def guess_height(self, width: int) -> int:
        """An estimate, which is used until the item comes near the viewport."""
        return 1 + self.text.count("\n") + len(self.text) // width


class Greeting(NamedTuple):
    """What an empty chat says. Each of the `choices` is a label and a command, and `keys` have their meanings."""

    model: str = ""
    facts: str = ""
    heading: str = ""
    choices: Sequence[tuple[str, str]] = ()
    keys: Sequence[tuple[str, str]] = ()


class WelcomeItem(Item):
    is_centred = True
    greeting = Greeting()

    def lines(self, width: int, palette: Palette) -> list[Line]:
        model, facts, heading, choices, keys = self.greeting
        margin = Span(" " * max(GUTTER, width // 2 - _KEY_WIDTH))
        width -= len(margin.text)
        offers = wrap([Span(heading, palette.muted)], width) if choices else []
        for label, command in choices:
            run = RunCommand(command)
            offers += hanging(Span("› ", palette.accent, run), wrap([text_span(label, action=run)], width - GUTTER))
        hints = [
            [Span(key, palette.accent), Span(f" {it}".ljust(_KEY_WIDTH - len(key)), palette.muted)] for key, it in keys
        ]
        abreast = 2 if width >= 2 * _KEY_WIDTH else 1
        lines = [
            *(Line([Span(row, palette.accent)], margin=None) for row in _WORDMARK),
            Line(),
            *wrap([text_span(model, BOLD), text_span(f" {facts}", palette.muted)], width),
            Line(),
            *offers,
            *(Line() for _ in range(len(offers), _ROWS_FOR_OFFERS)),  # So that nothing moves when they arrive.
            Line(),
            *(Line([*chain(*hints[at : at + abreast])]) for at in range(0, len(hints), abreast)),
        ]
        return [line.behind(margin) for line in lines]


class FoldItem(Item):
    """A line about something done to the context, which unfolds to the text that the model is given."""

    def __init__(self, marker: str, heading: str, text: str = "", *, is_live: bool = False) -> None:
        self.heading = heading
        self.text = text
        self.is_live = is_live
        self.marker = marker
        self.buttons: Sequence[tuple[str, str]] = ()

    def guess_height(self, width: int) -> int:
        return 1

    def lines(self, width: int, palette: Palette) -> list[Line]:
        can_fold = bool(self.text or self.buttons) and not self.is_live
        toggle = Toggle() if can_fold else None
        arrow = (" ▾" if self.is_open else " ▸") * can_fold
        heading = text_span(self.heading + arrow, palette.accent if self.is_live else palette.muted, toggle)
        lines = marked(
            Span(f"{self.marker} ", palette.warning if self.marker == "!" else palette.accent, toggle), [heading], width
        )
        if self.text and (self.is_open or self.is_live):
            lines += _muted_lines(self.text, width, palette, is_live=self.is_live)
        if self.is_open and self.buttons:
            links = (span for link in _links(self.buttons, palette) for span in (link, BLANK))
            lines.append(Line((BLANK, *links), margin=None))
        return lines


class WorkItem(FoldItem):
    """The last line of a task that changed files or ran its check."""

    def lines(self, width: int, palette: Palette) -> list[Line]:
        style = {"✓": palette.string, "✕": palette.error}.get(self.marker, palette.accent)
        spans = dotted([text_span(self.heading), *_links(self.buttons, palette)], palette)
        return marked(Span(f"{self.marker} ", style), spans, width)


class NoticeItem(Item):
    def __init__(self, notice: Notice, button: tuple[str, Action] | None = None) -> None:
        self.text = f"{notice.text} {notice.remedy}".strip()
        self._notice = notice
        self._button = button

    def lines(self, width: int, palette: Palette) -> list[Line]:
        notice = self._notice
        marker, style = {
            "info": ("· ", palette.muted),
            "warning": ("! ", palette.warning),
            "error": ("✕ ", palette.error),
        }[notice.level]
        spans = [text_span(notice.text, style)]
        if notice.remedy:
            spans.append(text_span(f"\n{notice.remedy}", palette.muted if notice.level == "info" else PLAIN))
        if self._button:
            spans += [Span("\n"), text_span(self._button[0], palette.link, self._button[1])]
        return marked(Span(marker, style), spans, width)


class ReplyItem(Item):
    """A reply, with its reasoning and its usage. `ending` is the saved reply, or `None` while it streams."""

    reasoning_seconds = 0.0
    is_latest = False
    is_continued = False
    is_compared = False  # Then its pane has the figures and the buttons.
    live_edits: Sequence[Edit] = ()
    _document: "Document | None" = None
    _unfolded: tuple[object, Sequence[Line]] = (None, ())

    def __init__(self, ending: Reply | None = None, *, is_open: bool = False) -> None:
        self.text = ending.text if ending else ""
        self.reasoning = ending.reasoning if ending else ""
        self.ending = ending
        self.is_open = is_open

    def drop_rows(self) -> None:
        self._document, self._unfolded = None, (None, [])

    def guess_height(self, width: int) -> int:
        return Item.guess_height(self, width) + (3 if self.reasoning else 1)

    def lines(self, width: int, palette: Palette) -> list[Line]:
        thought = self.thought_lines(width, palette) if self.reasoning else []
        answer = self.answer_lines(width, palette)
        lines = thought + ([Line()] if thought and answer else []) + answer
        if edits := self.edits():
            from tuffy_tui.core.edits import edits_line

            lines += marked(Span("✎ ", palette.accent), [Span(edits_line(edits), palette.accent)], width)
        if self.is_continued:
            return lines
        if self.ending and self.ending.problem:
            notice = Notice(
                self.ending.problem, self.ending.remedy, "error" if self.ending.outcome == "failed" else "warning"
            )
            again = f"Try again ({KEYS.label('retry')})", "/retry"
            next_step = ("Continue", "/continue") if self.ending.outcome == "limit" else again
            button = (next_step[0], RunCommand(next_step[1])) if self.is_latest and not self.is_compared else None
            lines += ([Line()] if lines else []) + NoticeItem(notice, button).lines(width, palette)
        return lines + (self._usage(self.ending, width, palette) if self.ending and not self.ending.calls else [])

    def edits(self) -> Sequence[Edit]:
        return self.ending.edits if self.ending else self.live_edits

    def answer_lines(self, width: int, palette: Palette) -> list[Line]:
        if not self.text.strip():
            return []
        from tuffy_tui.ui.transcript.markdown.document import Document

        self._document = self._document or Document(BLANK)
        return self._document.lines(self.text, width - GUTTER, palette)

    def thought_lines(self, width: int, palette: Palette) -> list[Line]:
        is_live = not self.ending and not self.text
        seconds = self.ending.reasoning_seconds if self.ending else self.reasoning_seconds
        label = "Thinking" if is_live else f"Thought for {short_duration(seconds)}" if seconds >= 0.1 else "Thought"
        detail = _REASONING_CUTS.get(self.ending.reasoning_cut, "") if self.ending else ""
        heading = f"{'▾' if self.is_open or is_live else '▸'} {label}{detail}"
        lines = [Line((BLANK, Span(heading, palette.muted, Toggle())), margin=None)]
        if not self.is_open:
            return lines + (_muted_lines(self.reasoning, width, palette, is_live=True) if is_live else [])
        # All of it is shown, so the paragraphs that are finished are kept from one frame to the next.
        finished, _, growing = self.reasoning.rpartition("\n\n")
        if self._unfolded[0] != (look := (len(finished), width, palette)):
            rows = [*_muted_lines(finished, width, palette, is_live=False), Line()] if finished else []
            self._unfolded = look, rows
        return [*lines, *self._unfolded[1], *_muted_lines(growing, width, palette, is_live=False)]

    def _usage(self, reply: Reply, width: int, palette: Palette) -> list[Line]:
        usage, about = reply.usage, "~" if reply.usage.estimated else ""
        parts = ["□ Stopped"] if reply.outcome == "interrupted" and not reply.problem else []
        if reply.outcome == "failed" and reply.text.strip():
            parts.append("Incomplete")
        elif parts and not (reply.text.strip() or self.is_compared):
            parts.append("your message is sent with the next one")
        if usage.output_tokens and not self.is_compared:
            cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
            parts += [f"{about}{usage.input_tokens:,} in{cached}", f"{about}{usage.output_tokens:,} out"]
            parts += [about + dollars(reply.cost_usd)] if reply.cost_usd else []
            parts += [f"{about}{reply.tokens_per_second:,.0f} tok/s"] if reply.tokens_per_second else []
            parts.append(short_duration(reply.seconds))
        buttons: dict[str, Action] = {"copy": Copy("the reply", lambda: self.text)} if self.text else {}
        if reply.text and self.entry and not self.is_compared:
            names = ("rewrite", "retry", "fork") if width >= _WIDTH_FOR_ALL_BUTTONS else ("retry", "fork")
            buttons |= {name: RunCommand(f"/{name} {self.entry}") for name in names}
        if not parts and not buttons:
            return []
        while len(parts) > 2 and len(" · ".join([*parts, *buttons])) > width - GUTTER:
            parts.pop()
        spans = dotted((Span(label, palette.muted, buttons.get(label)) for label in (*parts, *buttons)), palette)
        return [Line(line.spans, margin=None) for line in marked(BLANK, spans, width)]
