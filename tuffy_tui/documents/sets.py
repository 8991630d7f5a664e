"""Sets of documents, and the folders in which each is described and indexed. Everything here blocks."""

import json
import os
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tuffy_tui.core.attachments import copy_key
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.paths import SET_DESCRIPTION, Paths, abbreviated, kind_of, write_whole
from tuffy_tui.text.formatting import encodable, listed, one_line

_COPY = "attachment.txt"
_NAME = r"\w[\w.-]{0,39}"
_SECONDS_KEPT_UNUSED = 30 * 86_400


class DocumentSet(NamedTuple):
    """A file or folder that is searched as one. `home` is the folder of its index, whose name is the set's key.

    With a `glob`, only the files under `root` that match it belong. One that `is_a_copy` has an attachment's text as
    its `root`, and one that `is_a_collection` was added under its `name` for all chats.
    """

    home: Path
    name: str
    root: str
    glob: str = ""
    is_a_copy: bool = False
    is_a_collection: bool = False

    @property
    def key(self) -> str:
        return self.home.name

    def path_of(self, file: str) -> Path:
        """Where a file of the index is. A set of one file has it under the empty name."""
        return Path(self.root, file)

    def is_missing(self) -> bool:
        return not kind_of(Path(self.root))

    def shown_name(self, file: str) -> str:
        """A file's name for the user and the model, starting with the name by which they know the set."""
        start = self.name.removesuffix(self.glob)
        return encodable(f"{start.rstrip('/')}/{file}".removeprefix("./") if start and file else file or self.name)


def key_for(*parts: str) -> str:
    from hashlib import sha256

    return sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:12]


class SetRegistry:
    """Finds and makes sets. `collections` is the list as of the last `refresh`."""

    def __init__(self, paths: Paths, *, is_incognito: bool = False) -> None:
        self.paths, self.is_incognito = paths, is_incognito
        self.collections: list[DocumentSet] = []

    def refresh(self) -> list[DocumentSet]:
        found = (_read(each.parent) for each in self.paths.collections.glob(f"*/{SET_DESCRIPTION}"))
        self.collections = sorted(filter(None, found), key=lambda each: each.name.casefold())
        return self.collections

    def find(self, key: str) -> DocumentSet | None:
        if not re.fullmatch("[0-9a-f]{12}", key):
            return None
        return _read(self.paths.collections / key) or _read(self.paths.indexes / key)

    def collection(self, name: str) -> DocumentSet | None:
        return next((each for each in self.refresh() if each.name.casefold() == name.casefold()), None)

    def require(self, name: str) -> DocumentSet:
        if found := self.collection(name):
            return found
        names = listed([each.name for each in self.collections])
        remedy = f"The collections are {names}." if names else "Add one with: tuffy docs add FOLDER"
        raise UsageError(f"There is no collection {one_line(name)}.", remedy)

    def add_collection(self, folder: Path, name: str = "") -> DocumentSet:
        """Add a collection, by default under its folder's name. Adding one again changes nothing."""
        self._refuse_if_incognito()
        if not kind_of(folder):
            raise UsageError(f"There is no folder {abbreviated(folder)}.", "Name the folder that holds the documents.")
        root = os.path.realpath(folder)
        if same := next((each for each in self.refresh() if each.root == root and name in ("", each.name)), None):
            return same
        name = name or re.sub(r"[^\w.-]+", "-", encodable(Path(root).name)).strip(".-")[:40] or "documents"
        if not re.fullmatch(_NAME, name):
            raise UsageError(f"{one_line(name)} cannot be a name.", "Use up to 40 letters, digits, dots and hyphens.")
        if other := self.collection(name):
            cause = f"There is already a collection {other.name}, of {abbreviated(other.root)}."
            raise UsageError(cause, "Remove that one, or give this one another name with --name.")
        added = DocumentSet(self.paths.collections / key_for(name, root), name, root, is_a_collection=True)
        _write(added)
        self.refresh()
        return added

    def add_attached(self, name: str, root: Path, glob: str = "") -> DocumentSet:
        real = os.path.realpath(root)
        self._drop_unused()
        _write(added := DocumentSet(self.paths.indexes / key_for(name, real, glob), name, real, glob))
        return added

    def add_copy(self, name: str, text: str) -> DocumentSet:
        """A set that holds an attachment's text. Its key is `copy_key(name, text)`."""
        home = self.paths.indexes / copy_key(name, text)
        # A table's file gives it its name in SQL. Any other text is no longer in the format that its name says.
        file = _COPY
        if not name.startswith("$ ") and name.lower().endswith((".csv", ".tsv")):
            file = re.sub(r"[^\w.]", "_", Path(name).name)[-60:]
        elif _is_a_table(text):
            file = "data.csv"
        self._drop_unused()
        added = DocumentSet(home, name, os.path.realpath(home / file), is_a_copy=True)
        _write(added, text)
        return added

    def remove(self, documents: DocumentSet) -> None:
        """Delete a set's index, with all the text in it. Its files stay."""
        if documents.is_a_collection:
            self._refuse_if_incognito()
        try:
            shutil.rmtree(documents.home)
        except FileNotFoundError:
            pass
        except OSError as error:
            cause = f"{abbreviated(documents.home)} cannot be deleted: {error.strerror}."
            raise UsageError(cause, "Close other Tuffy windows, or delete it yourself.") from error
        self.refresh()

    def _drop_unused(self) -> None:
        for home in self.paths.indexes.glob("*"):
            with suppress(OSError):
                if time.time() - home.stat().st_mtime > _SECONDS_KEPT_UNUSED:
                    drop_index(home)

    def _refuse_if_incognito(self) -> None:
        if self.is_incognito:
            raise UsageError("Collections cannot be changed while Tuffy is incognito.", "@ attaches a folder for now.")


def drop_index(home: Path) -> None:
    """Delete all the text that is kept for a set. Its description stays, so that it can be indexed again."""
    for path in home.glob("*"):
        if path.name != SET_DESCRIPTION:
            path.unlink(missing_ok=True)


def _is_a_table(text: str) -> bool:
    """Whether a text such as piped input or a command's output starts with rows of one length."""
    import csv

    # The comma in a log's "12:00:00,123" parts no columns.
    lines = re.sub(r"(?<=\d\d:\d\d:\d\d),(?=\d{3}[ \]])", ".", text[:50_000]).splitlines()[:30]
    widths = ({len(row) for row in csv.reader(lines[:-1], delimiter=delimiter)} for delimiter in ",;\t")
    return len(lines) > 10 and any(len(own) == 1 and min(own) > 1 for own in widths)


def _read(home: Path) -> DocumentSet | None:
    with suppress(OSError, ValueError, TypeError):
        return DocumentSet(home, **json.loads((home / SET_DESCRIPTION).read_bytes()))
    return None


def _write(documents: DocumentSet, copied_text: str = "") -> None:
    fields = {name: value for name, value in documents._asdict().items() if name != "home"}
    try:
        if copied_text and not kind_of(Path(documents.root)):
            write_whole(Path(documents.root), copied_text.encode("utf-8-sig", "replace"))
        write_whole(documents.home / SET_DESCRIPTION, json.dumps(fields).encode())
    except OSError as error:
        cause = f"{documents.name} cannot be indexed in {abbreviated(documents.home.parent)}: {error.strerror}."
        raise UsageError(cause, "Check that the folder can be written, and that the disk has space.") from error
