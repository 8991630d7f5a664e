"""A reply that can be shown token by token, as the model wrote it, with each token tinted by its probability."""

from collections.abc import Collection, Sequence

from rich.style import Style

from tuffy_tui.context.token_places import edited_tokens
from tuffy_tui.core.entries import Edit, Reply
from tuffy_tui.core.token_log import TokenLog
from tuffy_tui.core.tokens import Token
from tuffy_tui.ui.transcript.items import BLANK, ReplyItem, dotted, marked, text_span
from tuffy_tui.ui.transcript.lines import ITALIC, PLAIN, Line, RunCommand, Span
from tuffy_tui.ui.transcript.palette import Palette

END = "∎"
UNSURE_BELOW = 0.5
_LEVELS = ((0.8, "≥80%"), (UNSURE_BELOW, "50-80%"), (0.2, "20-50%"), (0.0, "<20%"))


def _tints(palette: Palette) -> Sequence[Style]:
    return PLAIN, palette.likely, palette.unsure, palette.unlikely


def _token_spans(
    entry: str, tokens: Sequence[Token], indexes: range, edited: Collection[int], palette: Palette
) -> list[Span]:
    """A span for each token. The tokens of one character share a span, which stands for the least likely of them."""
    spans: list[Span] = []
    group: list[tuple[float, int]] = []
    for index in indexes:
        token, probability = tokens[index], tokens[index].probability
        group.append((1 if probability is None else probability, index))
        if not (text := END if token.part == "end" else token.text):
            continue
        (least, at), group = min(group), []
        level = next(level for level, (bar, _) in enumerate(_LEVELS) if least >= bar)
        style = _tints(palette)[level] + (palette.muted if token.part != "answer" else None)
        if index in edited or token.is_forced:
            style = (palette.accent if index in edited else palette.muted) + ITALIC
        if level and text.startswith("\n"):  # Or there would be nothing to see or to click.
            text = "↵" + text
        spans.append(text_span(text, style, RunCommand(f"/alternatives {entry} {at}")))
    return spans


class TokenReplyItem(ReplyItem):
    """`earlier` is the reply that this one continues. `live_entry` is the id that it has while it is written."""

    live_entry = ""
    earlier: "TokenReplyItem | None" = None
    _finished: tuple[object, int, Sequence[Line]] = (None, 0, ())

    def __init__(self, log: TokenLog, ending: Reply | None = None, *, is_open: bool = False) -> None:
        super().__init__(ending, is_open=is_open)
        self._log = log

    @property
    def is_gapless(self) -> bool:  # type: ignore[override]
        """A step that only calls tools has no rows outside the token view, and must leave no gap."""
        return bool(self.ending and self.ending.calls) and not (self.text.strip() or self.reasoning or self._tokens)

    @property
    def parts(self) -> list["TokenReplyItem"]:
        return [*self.earlier.parts, self] if self.earlier else [self]

    def drop_rows(self) -> None:
        super().drop_rows()
        self._finished = (None, 0, ())

    def lines(self, width: int, palette: Palette) -> list[Line]:
        lines = super().lines(width, palette)
        if not (self._log.is_on and self.ending and (self.text.strip() or self.reasoning)) or self.is_continued:
            return lines
        return lines + [Line(line.spans, margin=None) for line in marked(BLANK, self._legend(palette), width)]

    @property
    def _tokens(self) -> Sequence[Token]:
        return self._log.replies.get(self.entry or self.live_entry, ()) if self._log.is_on else ()

    @property
    def _answer_start(self) -> int:
        tokens = self._tokens
        return next((at + 1 for at in reversed(range(len(tokens))) if tokens[at].part == "reasoning"), 0)

    def edits(self) -> Sequence[Edit]:
        return [*self.earlier.edits(), *super().edits()] if self.earlier else super().edits()

    def thought_lines(self, width: int, palette: Palette) -> list[Line]:
        if not (self.is_open and (end := self._answer_start) and (self.ending or self.text)):
            return super().thought_lines(width, palette)
        if self._unfolded[0] != (look := (id(self._tokens), bool(self.ending), width, palette)):
            heading = super().thought_lines(width, palette)[0]
            self._unfolded = look, [heading, *marked(BLANK, self._spans(range(end), palette), width)]
        return list(self._unfolded[1])

    def answer_lines(self, width: int, palette: Palette) -> list[Line]:
        if not (tokens := self._tokens):
            return super().answer_lines(width, palette)
        # The rows up to the last line break are kept from one frame to the next.
        look, start = (id(tokens), bool(self.ending), width, palette), self._first_shown()
        if self._finished[0] != look or self._finished[1] < start:
            self._finished = look, start, []
        _, done, rows = self._finished
        lead = [] if rows else [span for part in self.parts[:-1] for span in part.own_spans(palette)]
        end = next((at + 1 for at in reversed(range(done, len(tokens))) if tokens[at].text.endswith("\n")), done)
        if end > done:
            rows, lead = [*rows, *marked(BLANK, lead + self._spans(range(done, end), palette), width)[:-1]], []
            self._finished = look, end, rows
        last = lead + self._spans(range(end, len(tokens)), palette)
        return [*rows, *marked(BLANK, last, width)] if last else list(rows)

    def _first_shown(self) -> int:
        """The first token of the answer. Blank lines after the reasoning are left out."""
        tokens, start = self._tokens, self._answer_start
        if not start or not (self.reasoning or self.text):
            return start
        return next((at for at in range(start, len(tokens)) if not tokens[at].text.isspace()), len(tokens))

    def own_spans(self, palette: Palette) -> list[Span]:
        """The part of a continued reply that this item wrote."""
        if tokens := self._tokens:
            return self._spans(range(self._first_shown(), len(tokens)), palette)
        return [text_span(self.ending.text)] if self.ending else []

    def _spans(self, indexes: range, palette: Palette) -> list[Span]:
        edited = edited_tokens(self.ending, self._tokens) if self.ending else ()
        return _token_spans(self.entry or self.live_entry, self._tokens, indexes, edited, palette)

    def _legend(self, palette: Palette) -> list[Span]:
        assert self.ending
        if not self.ending.origin.startswith("local:"):
            return [Span("No token probabilities: they need a local model.", palette.muted)]
        words = []
        if self._tokens:
            words = [Span(label, tint) for (_, label), tint in zip(_LEVELS, _tints(palette), strict=True)]
            if any(edit.text for edit in self.ending.edits):
                words.append(Span("yours", palette.accent + ITALIC))
            if any(token.is_forced for token in self._tokens):
                words.append(Span("set by Tuffy", palette.muted + ITALIC))
            words.append(Span("click a token", palette.muted))
        if not all(self._log.is_scored(part.entry) for part in self.parts):
            words.append(Span("score this reply", palette.link, RunCommand(f"/tokens {self.entry}")))
        return dotted(words, palette)
