"""A passage of a document as a model is given it, and what an answer made of it."""

from collections.abc import Sequence
from typing import Literal

from tuffy_tui.core.frozen import frozen
from tuffy_tui.text.formatting import one_line

QUERY_RESULT = "\nThe exact result:\n"  # Between a query and its rows.
_LONGEST_SHORT_RESULT = 200


@frozen
class Passage:
    """`number` is what an answer cites. `key` names the set of documents, which is a collection if `needs_consent`.

    Its `kind` says whether it is the document's own `text`, a model's `notes` on a part, or the result of a `query`.
    """

    file: str
    place: str
    text: str
    key: str = ""
    needs_consent: bool = False
    kind: Literal["text", "notes", "query"] = "text"
    number: int = 0

    @property
    def short_result(self) -> str:
        """A query's rows on one line, if they are few."""
        rows = self.text.partition(QUERY_RESULT)[2].split("\n")[1:] if self.kind == "query" else []
        return line if len(line := "; ".join(rows)) <= _LONGEST_SHORT_RESULT else ""

    @property
    def label(self) -> str:
        where = ", ".join(filter(None, (one_line(self.file, 300), one_line(self.place, 80))))
        return {"notes": f"notes on {where}", "query": f"query of {where}"}.get(self.kind, where)


@frozen
class Source:
    """A passage that was `sent`, and that the answer has perhaps `cited` by its number, or `used` the words of."""

    passage: Passage
    use: Literal["cited", "used", "sent"]


def grouped(sources: Sequence[Source]) -> list[tuple[str, list[Passage]]]:
    """The passages under a heading for each use that some of them have."""
    headings = {"cited": "Cited", "used": "Used", "sent": "Sent, not seen in the answer"}
    groups = ((heading, [each.passage for each in sources if each.use == use]) for use, heading in headings.items())
    return [(heading, passages) for heading, passages in groups if passages]
