"""The app while llama.cpp is being installed, and with models that seem too big."""

import fcntl
import json
from importlib.util import find_spec

import pytest

from tests.support.hub import llama_files
from tests.support.models import tiny_model
from tests.support.user import running
from tuffy_tui.app import doctor
from tuffy_tui.core.messages import Sampling
from tuffy_tui.core.paths import Paths
from tuffy_tui.models import engine_setup, free_memory
from tuffy_tui.models.catalog import entry_named, offers
from tuffy_tui.models.free_memory import machine_for_offers
from tuffy_tui.models.machine import Machine
from tuffy_tui.providers import local_loading

BRIEF = Sampling(max_tokens=3, temperature=0)


class Installation:
    """The files that scripts/install_engine.py keeps. Until it has ended well, llama.cpp is not found."""

    def __init__(self, folder):
        self.folder, self.is_installed = folder, False
        self._lock = (folder / "lock").open("w")
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        self._write(state="running", backend="CPU", step="compiling", done=42, total=100)

    def end(self, **failure):
        self.is_installed = not failure
        self._write(state="failed" if failure else "ready", **failure)
        self._lock.close()

    def _write(self, **status):
        (self.folder / "status.json").write_text(json.dumps(status))


@pytest.fixture
def installation(tmp_path, monkeypatch):
    def find_once_installed(name):
        return find_spec(name) if name != "llama_cpp" or installation.is_installed else None

    installation = Installation(tmp_path)
    monkeypatch.setattr(engine_setup, "FOLDER", tmp_path)
    monkeypatch.setattr("tuffy_tui.core.extras.find_spec", find_once_installed)
    yield installation
    installation.end()


async def test_a_first_message_waits_for_the_download_and_the_engine_and_is_answered(installation, hub, tiny):
    best = offers(machine_for_offers())[0]
    hub.repos[best.repo] = {best.file: tiny.read_bytes()}
    (installation.folder / "origin.json").write_text('{"index": "cpu", "advice": "A build would be faster."}')
    async with running(sampling=BRIEF) as user:
        await user.sees(f"Enter downloads {best.title}", "↓ llama.cpp", "42%", "compiling")
        await user.send("Hello")
        await user.sees("Installing llama.cpp: compiling · 42%", "Next: Hello")
        assert hub.fetched == [best.file]
        installation.end()
        await user.sees("1 turn", "3 out", "llama.cpp is installed.", "A build would be faster.")
        await user.until(lambda: "compiling" not in user.screen)


async def test_a_conversion_goes_as_far_as_it_can_without_the_engine(installation, hub):
    hub.repos[entry_named("smollm2-1.7b").repo] = llama_files()
    async with running(size=(70, 30), sampling=BRIEF) as user:
        await user.send("/get smollm2-1.7b")
        await user.until(lambda: user.view.downloads.progress and user.view.downloads.progress.stage == "installing")
        await user.sees("Installing llama.cpp: compiling · 42%")
        installation.end()
        await user.until(lambda: user.chat.provider)


async def test_a_server_takes_over_at_once_from_a_model_that_waits_for_the_engine(installation, server, tiny):
    async with running(model=str(tiny), wait=False) as user:
        await user.sees("Installing llama.cpp: compiling · 42% ·")
        await user.send("Hello")
        await user.click("○ alpha")
        await user.sees("Fine.")
        assert "Loading was stopped" not in user.screen


async def test_a_failed_installation_is_told_once_and_returns_the_message(installation, tiny):
    async with running(model=str(tiny), wait=False) as user:
        await user.sees("Installing llama.cpp: compiling · 42% ·")
        await user.send("Hello")
        installation.end(cause="No compiler was found.", remedy="Install one.")
        await user.until(lambda: user.draft == "Hello" and "compiling" not in user.screen)
        await user.sees("Install one.")
        assert user.screen.count("No compiler was found.") == 1


def test_the_doctor_tells_how_the_installation_stands(installation, monkeypatch):
    monkeypatch.setattr(doctor, "backend", lambda: "")
    assert doctor.examine(Paths.for_user())["engine"]["installing"] == "Installing llama.cpp: compiling · 42%"
    installation.end(cause="No compiler was found.", remedy="Install one.")
    assert "No compiler was found. Install one." in doctor.examine(Paths.for_user())["problems"]


async def test_a_model_that_seems_too_big_loads_if_the_user_insists(tiny, server, monkeypatch):
    monkeypatch.setattr(local_loading, "this_machine", lambda: Machine(0, 1_000_000, 1))
    async with running(sampling=BRIEF) as user:
        await user.send(f"/model {tiny}")
        await user.sees("Load it anyway?", "tiny needs about")
        await user.press("escape")
        await user.sees("Pick a smaller model", "● alpha")
        await user.send(f"/model {tiny}")
        await user.click("Load anyway")
        await user.sees("● tiny")


async def test_a_download_that_would_not_load_is_asked_about_first(hub, tiny, monkeypatch):
    monkeypatch.setattr(free_memory, "this_machine", lambda: Machine(2**33, 10**9, 8))
    entry = entry_named("qwen3.5-4b")
    hub.repos[entry.repo] = {entry.file: tiny.read_bytes()}
    async with running(sampling=BRIEF) as user:
        await user.send("/get qwen3.5-4b")
        await user.sees("Download it anyway?", "needs about 3.6 GB of memory")
        assert hub.fetched == []
        await user.click("Download anyway")
        await user.sees("● Qwen3.5-4B")


async def test_a_model_opened_by_path_stays_listed_for_as_long_as_its_file_is_there(server, tmp_path):
    file = tiny_model(tmp_path / "stray.gguf")
    async with running(model=str(file)) as user:
        await user.click("○ alpha")
        await user.sees("● alpha", "○ stray")
    async with running() as user:
        await user.sees("● alpha", "○ stray")
    file.unlink()
    async with running() as user:
        await user.sees("● alpha")
        assert "stray" not in user.screen
