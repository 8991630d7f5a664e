"""The passages that go with a message, the sources under an answer, and a passage in its surroundings."""

from collections.abc import Sequence

from tuffy_tui.context.documents import retrieved_text
from tuffy_tui.core.entries import Retrieved
from tuffy_tui.core.passages import Source, grouped
from tuffy_tui.text.formatting import counted, listed, one_line
from tuffy_tui.ui.transcript.items import BLANK, GUTTER, FoldItem, Item, marked, text_span
from tuffy_tui.ui.transcript.lines import Line, RunCommand, Span, wrap
from tuffy_tui.ui.transcript.palette import Palette


def retrieved_item(retrieved: Retrieved) -> Item:
    """One line on what was sent, which unfolds to the text that the model got."""
    passages = retrieved.passages
    files = listed(list(dict.fromkeys(one_line(each.file) for each in passages)), 3)
    kinds = {each.kind for each in passages}
    sent = f"Sent {counted(len(passages), 'passage')} of {files}" if passages else ""
    if "query" in kinds:
        query = next(each for each in passages if each.kind == "query")
        sql, result = one_line(query.text.partition("\n")[0], 300), query.short_result
        sent = f"Queried {one_line(query.file)}: {sql}" + (f" → {result}" if result else "")
    elif "notes" in kinds:
        sent = ""  # Its remark says so.
    heading = " · ".join(filter(None, (sent, *retrieved.remarks))) or "Sent no passage this time"
    item = FoldItem("≡" if passages else "!", heading, retrieved_text(retrieved) if passages else "")
    item.buttons = [("ask it of all the text", "/docs all")] if kinds == {"text"} and not retrieved.is_unasked else ()
    return item


class SourcesItem(Item):
    """An answer's sources, by what it made of them. A click on one opens it."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._groups = grouped(sources)
        self._unused = {each.passage.number for each in sources if each.use == "sent"}
        self.text = "\n".join(" ".join(each.label for each in passages) for _, passages in self._groups)

    def lines(self, width: int, palette: Palette) -> list[Line]:
        lines = []
        for heading, passages in self._groups:
            spans, last_file = [Span(f"{heading}: ", palette.muted)], ""
            for each in passages:
                label = one_line(each.place, 80) if each.file == last_file and each.place else each.label
                style = palette.muted if each.number in self._unused else palette.link
                spans += [Span(" · ", palette.muted)] if last_file else []
                spans.append(text_span(f"[{each.number}] {label}", style, RunCommand(f"/source {each.number}")))
                last_file = each.file
            lines += marked(BLANK, spans, width)
        return lines


class ExcerptItem(Item):
    """A passage, marked by a bar, or the muted text that surrounds it."""

    def __init__(self, text: str, *, is_the_passage: bool = False) -> None:
        self.text, self._is_the_passage = text, is_the_passage

    def lines(self, width: int, palette: Palette) -> list[Line]:
        if not self._is_the_passage:
            return marked(BLANK, [text_span(self.text, palette.muted)], width)
        lines = [line.behind(Span("▌ ", palette.accent)) for line in wrap([text_span(self.text)], width - GUTTER)]
        for line in lines:
            line.fill = palette.band
        return lines
