"""The folders in which people, and other programs, keep GGUF files."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from tuffy_tui.core.paths import abbreviated, expanded
from tuffy_tui.text.encoding import decode_file
from tuffy_tui.text.formatting import encodable

_OLLAMA_SERVICE = "/usr/share/ollama/.ollama/models"


class SearchFolder(NamedTuple):
    """A folder to scan, whose models get the ids `id/name`. A `flat` one is not searched below its top."""

    id: str
    title: str
    folder: Path
    layout: Literal["tree", "flat", "hub", "ollama"] = "tree"


def places(own_folders: Sequence[str], config: Path) -> list[SearchFolder]:
    """All folders to scan, of which most do not exist. `own_folders` come first, relative to `config`."""
    chosen = (_users_folder(config / expanded(folder)) for folder in own_folders)
    return list({place.folder: place for place in reversed([*chosen, *_usual_places()])}.values())[::-1]


def _users_folder(folder: Path, layout: Literal["tree", "flat"] = "tree") -> SearchFolder:
    return SearchFolder(
        encodable(folder.name.replace(":", "-")) or "folder", encodable(abbreviated(folder)), folder, layout
    )


def _named_by(*variables: str) -> Path | None:
    value = next(filter(None, (os.environ.get(name, "").strip() for name in variables)), None)
    return expanded(value).absolute() if value else None


def _usual_places() -> Iterator[SearchFolder]:
    home = expanded("~")
    shared_cache = _named_by("XDG_CACHE_HOME") or home / ".cache"
    data, cache = _named_by("XDG_DATA_HOME") or home / ".local" / "share", shared_cache
    roaming = data
    if sys.platform == "darwin":
        data = roaming = home / "Library" / "Application Support"
        cache = home / "Library" / "Caches"
    elif sys.platform == "win32":
        data = cache = _named_by("LOCALAPPDATA") or home / "AppData" / "Local"
        roaming = _named_by("APPDATA") or home / "AppData" / "Roaming"

    yield from (_users_folder(home / name) for name in ("models", "Models"))
    if sys.platform != "darwin":  # There, looking into it brings up a request for permission.
        yield _users_folder(home / "Downloads", "flat")
    for folder in (*_moved_lm_studio(home), home / ".lmstudio", home / ".cache" / "lm-studio"):
        yield SearchFolder("lmstudio", "LM Studio", folder / "models")
    hub_home = _named_by("HF_HOME") or shared_cache / "huggingface"
    yield SearchFolder(
        "hf", "Hugging Face", _named_by("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE") or hub_home / "hub", "hub"
    )
    yield SearchFolder("llama.cpp", "llama.cpp", _named_by("LLAMA_CACHE") or cache / "llama.cpp", "hub")
    yield SearchFolder("jan", "Jan", roaming / "Jan" / "data" / "llamacpp" / "models")
    for folder in (data / "nomic.ai" / "GPT4All", home / ".cache" / "gpt4all"):
        yield SearchFolder("gpt4all", "GPT4All", folder, "flat")
    moved = _named_by("OLLAMA_MODELS")
    for folder in [moved] if moved else [home / ".ollama" / "models", Path(_OLLAMA_SERVICE)]:
        yield SearchFolder("ollama", "Ollama", folder, "ollama")


def _moved_lm_studio(home: Path) -> list[Path]:
    import json

    with suppress(OSError, ValueError):
        text = decode_file((home / ".lmstudio-home-pointer").read_bytes()).strip()
        if (folder := json.loads(text) if text.startswith('"') else text) and "\0" not in folder:
            return [home / expanded(folder)]
    return []
