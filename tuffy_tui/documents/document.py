"""A file's text as a person would see it in the file's own viewer."""

from typing import NamedTuple

from tuffy_tui.core.errors import UsageError


class Section(NamedTuple):
    """A part of a document. `place` says where it is: "page 3", "slide 2", "sheet Sales", "cell 4" or a heading.

    It is empty in a plain text file, and before a document's first heading.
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
        return "\n\n".join(f"[{place}]\n{text}" if place else text for place, text in self.sections)


class UnreadableError(UsageError):
    """A file has no text to give. `reason` says why in a word or two, for a list of skipped files."""

    def __init__(self, cause: str, remedy: str, reason: str) -> None:
        super().__init__(cause, remedy)
        self.reason = reason
