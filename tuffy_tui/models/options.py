"""The user's load options for each model file. They follow the file, under whichever name or preset it is used."""

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tuffy_tui.config.presets import Preset
from tuffy_tui.config.settings import PRESET_RULES
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.paths import Paths, abbreviated, write_whole
from tuffy_tui.text.encoding import decode_file

OPTIONS = ("context", "gpu_layers", "cache_type", "cpu_experts")
Options = Mapping[str, Any]


def all_options(paths: Paths) -> dict[str, Options]:
    """The options of all files, by real path. What is damaged is left out, so that the model still loads."""
    try:
        saved = _read(paths)
    except UsageError:
        return {}
    return {file: _valid(options) for file, options in saved.items() if isinstance(options, dict)}


def with_options(preset: Preset, options: Options) -> Preset:
    """Fill in the options that the preset does not set itself."""
    return replace(preset, **{name: value for name, value in options.items() if getattr(preset, name) is None})


def save_options(paths: Paths, model: str, options: Options) -> None:
    """Replace a file's options. A value of `None` means automatic."""
    from filelock import FileLock

    file, real = _file(paths), os.path.realpath(model)
    try:
        file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with FileLock(file.with_suffix(".lock")):
            others = {other: kept for other, kept in _read(paths).items() if other != real}
            chosen = {real: _valid(options)} if _valid(options) else {}
            write_whole(file, json.dumps(others | chosen, indent=2).encode())
    except OSError as error:
        cause = f"{abbreviated(file)} cannot be written: {error.strerror}."
        raise UsageError(cause, "Check its permissions, and the free disk space.") from error


def _valid(options: Options) -> Options:
    return {name: options[name] for name in OPTIONS if name in options and PRESET_RULES[name].accepts(options[name])}


def _read(paths: Paths) -> dict[str, Any]:
    try:
        return dict(json.loads(decode_file(_file(paths).read_bytes()).strip() or "{}").items())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, AttributeError, RecursionError) as error:
        cause = f"{abbreviated(_file(paths))} cannot be read as a JSON object."
        raise UsageError(cause, "Mend it or delete it. It was not changed.") from error


def _file(paths: Paths) -> Path:
    return paths.data / "model-options.json"
