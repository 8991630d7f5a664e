"""The report of `tuffy doctor`. It makes no network request, and shows no key."""

import asyncio
import os
import platform
import shutil
import sys
from collections import Counter
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from tuffy_tui import __version__
from tuffy_tui.config.known_services import SERVICES
from tuffy_tui.config.settings import Settings, load_settings
from tuffy_tui.core.errors import TuffyError, UsageError
from tuffy_tui.core.paths import Paths, abbreviated
from tuffy_tui.core.progress import describe
from tuffy_tui.engine.client import Engine
from tuffy_tui.engine.lock import ModelLock
from tuffy_tui.models.endpoint import Endpoint
from tuffy_tui.models.engine_setup import engine_origin, engine_setup
from tuffy_tui.models.library import Library
from tuffy_tui.models.machine import backend, has_gpu_hardware, this_machine
from tuffy_tui.models.receipts import unfinished
from tuffy_tui.providers.remote.keys import find_key
from tuffy_tui.store.store import Store
from tuffy_tui.voice.checkup import checkup

Section = dict[str, Any]
_SECONDS_FOR_THE_ENGINE = 60


def examine(paths: Paths) -> Section:
    """The report, with what is wrong under `problems`."""
    settings = load_settings(paths.settings)
    problems = list(map(str, settings.problems))
    machine, health = this_machine(), Store(paths.store).health()
    problems += [f"{abbreviated(health.path)}: {health.problem}"] if health.problem else []
    return {
        "tuffy": {"version": __version__, "python": platform.python_version(), "system": platform.platform()},
        "engine": _engine(paths, problems),
        "memory": {"total": machine.total_memory, "free": machine.free_memory, "cores": machine.cores},
        "paths": _paths(paths, problems),
        "models": _models(paths, settings, problems),
        "keys": _keys(paths, settings, problems),
        "terminal": _terminal(),
        "voice": asyncio.run(checkup(paths, settings.voice)),
        "store": {name: getattr(health, name) for name in ("path", "format", "size", "sessions", "messages")}
        | {"problem": health.problem or None, "backups": health.backups, "set_aside": health.set_aside},
        "problems": list(dict.fromkeys(problems)),
    }


def _engine(paths: Paths, problems: list[str]) -> Section:
    """Start the engine for real, which reveals a build that this processor or driver cannot run."""

    async def free_gpu_memory() -> int:
        engine = await Engine.start(ModelLock(), paths.logs)
        try:
            async with asyncio.timeout(_SECONDS_FOR_THE_ENGINE):
                return await engine.free_gpu_memory()
        finally:
            await engine.stop()

    section: Section = {"backend": backend() or None, "version": None, "starts": False, "gpu_free": 0}
    setup = engine_setup()
    section |= {"installing": describe(setup.progress) if setup.progress else None, **engine_origin()._asdict()}
    if setup.failure and not setup.is_installed:
        problems.append(str(setup.failure))
    if section["backend"]:
        with suppress(metadata.PackageNotFoundError):
            section["version"] = metadata.version("llama-cpp-python")
        try:
            section |= {"gpu_free": asyncio.run(free_gpu_memory()), "starts": True}
        except TimeoutError:
            problems.append(f"The engine did not start in {_SECONDS_FOR_THE_ENGINE} seconds. See engine.log.")
        except TuffyError as error:
            problems.append(str(error))
    return section | {"gpu_unused": section["backend"] == "CPU" and has_gpu_hardware()}


def _paths(paths: Paths, problems: list[str]) -> Section:
    named = {"settings": paths.settings, "data": paths.data, "models": paths.models, "cache": paths.cache}
    section: Section = {name: str(path) for name, path in (named | {"logs": paths.logs}).items()}
    for folder in map(_nearest_existing, (paths.data, paths.models, paths.cache)):
        if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
            problems.append(f"{abbreviated(folder)} is not a folder that can be written. Check its permissions.")
    return section | {"disk_free": shutil.disk_usage(_nearest_existing(paths.models)).free}


def _nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if os.path.exists(each))  # noqa: PTH110 - It never raises.


def _models(paths: Paths, settings: Settings, problems: list[str]) -> Section:
    library = Library(paths, settings)
    slow = library.search().unfinished
    at_hand = library.listings()
    counts = Counter(each.find.folder for each in library.found(at_hand) if each.find)
    problems += (f"{abbreviated(folder)} is too slow to search to its end." for folder in slow)
    for folder in settings.model_folders:
        if not os.path.isdir(paths.config / os.path.expanduser(folder)):  # noqa: PTH111, PTH112
            problems.append(f"model_folders names {folder}, which is not a folder.")
    problems += (f"The file of {each.id} is missing." for each in at_hand if each.summary == "missing")
    problems += (each.find.facts.problem for each in at_hand if each.find and each.find.facts.problem)
    places = (place for place in library.places if str(place.folder) in slow or os.path.isdir(place.folder))  # noqa: PTH112
    return {
        "default": settings.default_model,
        "at_hand": len(at_hand),
        "places": [{"name": at.title, "folder": str(at.folder), "models": counts[str(at.folder)]} for at in places],
        "unfinished_downloads": [each.wanted for each in unfinished(paths)],
    }


def _keys(paths: Paths, settings: Settings, problems: list[str]) -> Section:
    """For the name of each key that is set, whether it is in the environment or saved."""
    usual = (name for service in SERVICES.values() for name in service.key_variables)
    named = [preset.api_key_env for preset in settings.models.values() if preset.api_key_env]
    found: Section = {"HF_TOKEN": "environment"} if os.environ.get("HF_TOKEN") else {}
    for name in dict.fromkeys((*usual, *named)):
        try:
            find_key(Endpoint("", None, (), "", is_here=False, key_names=(name,), needs_key=True), "A preset", paths)
        except UsageError as error:
            if name in named or f"{name} is not set" not in error.cause:
                problems.append(str(error))
        else:
            found[name] = "environment" if os.environ.get(name, "").strip() else "saved"
    return found


def _terminal() -> Section:
    """Describe the terminal from the environment. Querying it would leave its answer in a pipe or at the prompt."""
    get = os.environ.get
    term, program, size = get("TERM", ""), get("TERM_PROGRAM", ""), shutil.get_terminal_size((0, 0))
    multiplexer = "tmux" if get("TMUX") else "screen" if get("STY") else "zellij" if get("ZELLIJ") else None
    colours = (
        "true colour" if get("COLORTERM", "").lower() in ("truecolor", "24bit") else "256" if "256" in term else "16"
    )
    has_kitty_keys = any(
        name in f"{term} {program}".lower() for name in ("kitty", "ghostty", "foot", "alacritty", "iterm")
    )
    tools = ("pbcopy", *(["wl-copy"] if get("WAYLAND_DISPLAY") else []), *(["xclip", "xsel"] if get("DISPLAY") else []))
    return {
        "is_terminal": sys.stdout.isatty(),
        "name": " ".join(filter(None, (program, term))) or None,
        "columns": size.columns or None,
        "rows": size.lines or None,
        "colours": "none" if get("NO_COLOR") or term == "dumb" else colours,
        "encoding": sys.stdout.encoding,
        "multiplexer": multiplexer,
        "ssh": bool(get("SSH_CONNECTION") or get("SSH_TTY")),
        "shift_enter": has_kitty_keys and not multiplexer,
        "clipboard": [*filter(shutil.which, tools), *(["tmux"] if multiplexer == "tmux" else []), "OSC 52"],
    }
