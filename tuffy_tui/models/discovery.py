"""Finds model files in a folder, by their names. Whatever cannot be read is skipped."""

import json
import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tuffy_tui.models.names import family_of, folder_model_name, is_model, is_projector, model_name
from tuffy_tui.models.search_folders import SearchFolder
from tuffy_tui.text.encoding import decode_file
from tuffy_tui.text.formatting import encodable

_DEEPEST, _MOST_ENTRIES, _LARGEST_MANIFEST = 8, 100_000, 1_000_000
_LAYER = "application/vnd.ollama.image."


class FoundPath(NamedTuple):
    """A model file, with the files whose names suggest that they are its vision projector."""

    name: str
    path: Path
    projectors: tuple[Path, ...] = ()


def search(place: SearchFolder) -> Iterator[FoundPath]:
    if place.layout == "ollama":
        yield from _in_ollama(place.folder)
        return
    for folder, names in _walk(place.folder, 0 if place.layout == "flat" else _DEEPEST, place.layout == "hub"):
        for name in filter(is_model, names):
            # Jan calls each of its files model.gguf.
            title = model_name(Path(name))
            title = encodable(folder_model_name(folder)) if title.lower() in ("model", "ggml-model") else title
            yield FoundPath(title, folder / name, projectors_among(folder, names, name))


def projectors_among(folder: Path, names: list[str], model: str) -> tuple[Path, ...]:
    """The projectors for `model`: those named after it, or else all if the folder has only one model family."""
    if not (projectors := list(filter(is_projector, names))):
        return ()
    families = {family_of(model_name(Path(name))) for name in names if is_model(name)}
    family = family_of(model_name(Path(model)))
    named = [name for name in projectors if family_of(name) and family.startswith(family_of(name))]
    return tuple(folder / name for name in named or (projectors if len(families) == 1 else ()))


def _walk(top: Path, deepest: int, is_hub: bool) -> Iterator[tuple[Path, list[str]]]:
    """Walk breadth first, so that the limit cuts off the least likely folders. Links are followed, but only once."""
    waiting, visited, left = deque([(top, 0)]), set(), _MOST_ENTRIES
    while waiting and left > 0:
        folder, depth = waiting.popleft()
        try:
            if (real := os.path.realpath(folder)) in visited:
                continue
            visited.add(real)
            with os.scandir(folder) as listing:
                entries = sorted(islice(listing, left), key=lambda entry: entry.name)
        except (OSError, ValueError):
            continue
        left -= len(entries)
        names = []
        for entry in entries:
            with suppress(OSError):
                if not entry.is_dir():
                    names.append(entry.name)
                elif depth < deepest and not _is_passed_over(entry.name, is_hub):
                    waiting.append((Path(entry.path), depth + 1))
        yield folder, names


def _is_passed_over(name: str, is_hub: bool) -> bool:
    if is_hub and (name in ("blobs", "refs") or name.startswith(("datasets--", "spaces--"))):
        return True
    return name.startswith(".") or name in ("node_modules", "site-packages", "__pycache__")


def _in_ollama(top: Path) -> Iterator[FoundPath]:
    for folder, tags in _walk(top / "manifests", _DEEPEST, is_hub=False):
        name = folder.relative_to(top / "manifests").as_posix()
        name = name.removeprefix("registry.ollama.ai/").removeprefix("library/")
        for tag in tags:
            layers = _layers(folder / tag)
            if "model" in layers:
                projectors = (top / "blobs" / layers["projector"],) if "projector" in layers else ()
                yield FoundPath(encodable(f"{name}:{tag}"), top / "blobs" / layers["model"], projectors)


def _layers(manifest: Path) -> dict[str, str]:
    """The blob's name for each kind of layer in an Ollama manifest."""
    with suppress(OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
        if manifest.is_file() and manifest.stat().st_size <= _LARGEST_MANIFEST:
            layers = json.loads(decode_file(manifest.read_bytes()))["layers"]
            whole = (layer for layer in layers if re.fullmatch("sha256[:-][0-9a-f]{64}", layer["digest"]))
            return {layer["mediaType"].removeprefix(_LAYER): layer["digest"].replace(":", "-") for layer in whole}
    return {}
