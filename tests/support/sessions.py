"""Short ways to run a turn and to see what was saved."""

import asyncio
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
from filelock import FileLock
from platformdirs import user_cache_path

from tuffy_tui.core.paths import Paths
from tuffy_tui.engine.service import control
from tuffy_tui.models.embedding_models import ENGLISH
from tuffy_tui.models.install import Installer
from tuffy_tui.store.store import Store

_KEPT_IN = user_cache_path("tuffy-tests")


async def events_of(session, text, cancel_on=None):
    events = []
    async for event in session.send(text):
        events.append(event)
        if cancel_on and cancel_on(event):
            session.cancel()
    return events


async def result_of(session, text, cancel_on=None):
    return (await events_of(session, text, cancel_on))[-1]


def only(kind, things):
    return [thing for thing in things if isinstance(thing, kind)]


def open_store():
    return closing(Store(Paths.for_user().store))


def saved(session=None):
    """The bodies of a session's entries: the latest session's, unless one is named."""
    with open_store() as store:
        return [entry.body for entry in store.load(session or store.sessions()[0].id).entries]


def paths_of(home):
    """The paths that `TUFFY_HOME` gives when it names `home`."""
    return Paths(Path(home), Path(home, "data"), Path(home, "cache"))


def services(home=None):
    """The engine's services of a home: by default, of this test's."""
    found = []
    for status in control.statuses(paths_of(home) if home else Paths.for_user()):
        with suppress(psutil.NoSuchProcess):
            found.append(psutil.Process(status["pid"]))
    return found


def engines(parent=None, home=None):
    """The engines in the home's services, and those that `parent` has to itself. It is this process by default."""
    found = []
    for process in (psutil.Process(parent), *services(home)):
        with suppress(psutil.Error):
            found += process.children()
    return list(filter(_is_an_engine, found))


def _is_an_engine(process):
    with suppress(psutil.Error):
        return "tuffy_tui.engine.child.main" in process.cmdline()
    return False


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def until(condition, describe=lambda: "", seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"It never came about.\n{describe()}"
        await asyncio.sleep(0.02)


def recall_model(model=ENGLISH):
    """Its folder, fetched once. Raises a DownloadError if the hub does not serve it."""
    _KEPT_IN.mkdir(parents=True, exist_ok=True)
    with FileLock(_KEPT_IN / "fetching.lock"):
        return asyncio.run(Installer(Paths(_KEPT_IN, _KEPT_IN, _KEPT_IN), lambda _: None).pull_recall_model(model))


def install_recall_model(kept):
    Paths.for_user().models.mkdir(parents=True, exist_ok=True)
    (Paths.for_user().models / kept.name).symlink_to(kept)
