"""A file's text as a person would see it in the file's own viewer."""

from typing import NamedTuple

from tuffy_tui.core.errors import UsageError

PAGE_WITHOUT_TEXT = "[This page has no text. It may be a picture.]"


class Section(NamedTuple):
    """A part of a document. `place` says where it is: "page 3", "slide 2", "sheet Sales", "cell 4" or a heading.

    It is empty in a plain text file, and before a document's first heading. `text` does not repeat the heading, and
    is empty for a blank page or for a heading with another right below it.
    """

    place: str
    text: str


class Document(NamedTuple):
    """`kind` is the format's usual suffix, such as `pdf` or `csv`, or `text`."""

    kind: str
    sections: tuple[Section, ...]

    @property
    def text(self) -> str:
        """The whole text, with each place in brackets before its section."""
        return "\n\n".join(map(self._with_place, self.sections))

    def lines(self) -> list[tuple[str, str]]:
        """Each line of `text`, after the place that it belongs to."""
        parts = ((section.place, self._with_place(section) + "\n") for section in self.sections)
        return [(place, line) for place, text in parts for line in text.split("\n")][:-1]

    def _with_place(self, section: Section) -> str:
        place, text = section
        if not text and self.kind == "pdf":
            text = PAGE_WITHOUT_TEXT
        return f"[{place}]\n{text}".rstrip("\n") if place else text


class UnreadableError(UsageError):
    """A file has no text to give. `reason` says why in a word or two, for a list of skipped files."""

    def __init__(self, cause: str, remedy: str, reason: str) -> None:
        super().__init__(cause, remedy)
        self.reason = reason
