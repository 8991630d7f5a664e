"""Scans the disk for models. The result is cached, so that a launch never waits for a scan."""

import json
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tuffy_tui.core.paths import Paths, write_whole
from tuffy_tui.models.discovery import FoundPath, search
from tuffy_tui.models.metadata import ModelMetadata, metadata_of
from tuffy_tui.models.projectors import first_compatible, projectors_beside
from tuffy_tui.models.search_folders import SearchFolder
from tuffy_tui.text.formatting import encodable

_VERSION = 2
_REWRITTEN_BY_OLLAMA = ("gemma3", "gemma4", "gptoss", "qwen35", "qwen3next", "mistral3", "lfm2", "mllama", "llama4")
_NO_FOLDER = SearchFolder("", "", Path())


class FoundFile(NamedTuple):
    """A model file that a scan found."""

    place: str  # The id of its `SearchFolder`. Empty for a file that Tuffy was given.
    title: str
    folder: str  # The path of that `SearchFolder`.
    name: str
    projector: str
    projector_size: int
    facts: ModelMetadata

    @property
    def has_vision(self) -> bool:
        """Whether it has a projector, or an encoder inside its own file as Ollama's models do."""
        return bool(self.projector or self.facts.header.number("vision.block_count"))

    @property
    def may_need_ollama(self) -> bool:
        """Whether only Ollama may load it: that rewrites some architectures, and may keep the template elsewhere."""
        header = self.facts.header
        is_its_own = header.architecture.startswith(_REWRITTEN_BY_OLLAMA) or header.number("vision.block_count")
        return self.place == "ollama" and not self.facts.problem and bool(is_its_own or not self.facts.has_template)

    @property
    def should_load(self) -> bool:
        return self.facts.has_template and self.facts.is_for_chat and not self.may_need_ollama


class DiskScan(NamedTuple):
    """The result of a scan. `unfinished` are the folders for which time ran out."""

    finds: Sequence[FoundFile] = ()
    unfinished: Sequence[str] = ()

    def elsewhere(self) -> dict[str, FoundFile]:
        """The chat models in search folders, by id. Of two with one name, the second's id includes its folder."""
        named: dict[str, FoundFile] = {}
        for find in (each for each in self.finds if each.place and each.facts.is_for_chat):
            model_id = f"{find.place}/{find.name}"
            if model_id in named:
                model_id = f"{find.place}/{_owner(Path(find.facts.path))}/{find.name}"
            stem, number = model_id, 1
            while model_id in named:
                model_id = f"{stem}-{(number := number + 1)}"
            named[model_id] = find
        return named


def last_scan(paths: Paths) -> DiskScan:
    with suppress(OSError, ValueError, TypeError, KeyError, RecursionError):
        saved = json.loads(_file(paths).read_bytes())
        if saved["version"] == _VERSION:
            finds = [FoundFile(*row)._replace(facts=ModelMetadata(*row[-1])) for row in saved["finds"]]
            return DiskScan(finds, saved["unfinished"])
    return DiskScan()


def scan_disk(paths: Paths, places: Sequence[SearchFolder], files: Iterable[Path], seconds: float) -> DiskScan:
    """Scan each folder in a thread, which is abandoned after `seconds`: an unmounted share can hang for ever."""
    before = last_scan(paths)
    known = {find.facts.path: find.facts for find in before.finds}
    given = dict.fromkeys([*files, *(Path(find.facts.path) for find in before.finds if not find.place)])
    searches = [_Search(_NO_FOLDER, map(_found_path, given), known), *(_Search(at, search(at), known) for at in places)]
    deadline, finds, unfinished = time.monotonic() + seconds, [], []
    for each in searches:
        each.join(max(0, deadline - time.monotonic()))
        is_unfinished, found = each.is_alive(), each.finds[:]
        each.is_wanted = False
        if is_unfinished:
            unfinished.append(str(paths.models if each.place is _NO_FOLDER else each.place.folder))
            seen, folder = {find.facts.path for find in found}, str(each.place.folder)
            found += (old for old in before.finds if old.folder == folder and old.facts.path not in seen)
        finds += found
    scan = DiskScan(finds, unfinished)
    if (finds, unfinished) != (list(before.finds), list(before.unfinished)):
        with suppress(OSError):  # It is only a cache.
            write_whole(_file(paths), json.dumps({"version": _VERSION, **scan._asdict()}).encode())
    return scan


class _Search(threading.Thread):
    def __init__(self, place: SearchFolder, found_paths: Iterator[FoundPath], known: dict[str, ModelMetadata]) -> None:
        super().__init__(daemon=True)
        self.place = place
        self.finds: list[FoundFile] = []
        self.is_wanted = True
        self._found_paths = found_paths
        self._known = known
        self.start()

    def run(self) -> None:
        place = self.place
        for name, path, projectors in self._found_paths:
            if not self.is_wanted:
                return
            # A file that is not for chat is kept too, or its header would be read again each time.
            if facts := metadata_of(path, self._known.get(str(path))):
                found = first_compatible(projectors, facts.header)
                projector = (str(found.path), found.size) if found else ("", 0)
                self.finds.append(FoundFile(place.id, place.title, str(place.folder), name, *projector, facts))


def _found_path(path: Path) -> FoundPath:
    return FoundPath("", path, projectors_beside(path))


def _owner(path: Path) -> str:
    """The repository in a path of the hub's cache, and otherwise the two folders above the file."""
    repo = next((part for part in path.parts if part.startswith("models--")), None)
    return encodable(repo.removeprefix("models--").replace("--", "/") if repo else "/".join(path.parts[-3:-1]))


def _file(paths: Paths) -> Path:
    return paths.cache / "models.json"
