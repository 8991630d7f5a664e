"""What is shipped. `.ci/run` runs the slow tests here too."""

import re
import subprocess
import sys
import sysconfig
import tarfile
import tomllib
import zipfile
from email import message_from_bytes
from importlib.metadata import distribution, packages_distributions, version
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.terminal import Terminal
from tuffy_tui import __version__

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
FOR_USERS = [*PROJECT["dependencies"], *(need for extra in EXTRAS.keys() - {"dev"} for need in EXTRAS[extra])]
slow = pytest.mark.slow


def run(*command, **options):
    done = subprocess.run(command, input="", capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the sdist, so that a file which either lacks is missed."""
    out = tmp_path_factory.mktemp("dist")
    build = sys.executable, "-m", "hatchling", "build", "--directory", out, "--target"
    run(*build, "sdist", cwd=ROOT)
    with tarfile.open(next(out.glob("*.tar.gz"))) as sdist:
        sdist.extraction_filter = getattr(tarfile, "data_filter", None)
        sdist.extractall(out)
    run(*build, "wheel", cwd=out / f"tuffy_tui-{__version__}")
    return next(out.glob("*.whl"))


@pytest.fixture(scope="module")
def programs(wheel, tmp_path_factory):
    """A new environment's. It borrows the dependencies as a plain folder, which leaves out the link to the checkout."""
    venv = tmp_path_factory.mktemp("an installation")
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    run(sys.executable, "-m", "pip", "--isolated", "--python", venv, "install", "--no-deps", "--no-index", wheel)
    (next(venv.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return venv / "bin"


@pytest.fixture
def tuffy(programs, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    styles = run(programs / "python", "-c", "from tuffy_tui.ui.styles import STYLES; print(STYLES)")
    assert Path(styles.strip()).resolve().is_relative_to(programs.parent.resolve())
    return programs / "tuffy"


@slow
def test_the_wheel_has_the_package_the_styles_and_its_metadata(wheel):
    files = (path.relative_to(ROOT) for name in ("tuffy_tui", "styles") for path in (ROOT / name).rglob("[!.]*.*"))
    wanted = {f"tuffy_tui/{path.as_posix().removeprefix('tuffy_tui/')}" for path in files if path.suffix != ".pyc"}
    about = f"tuffy_tui-{__version__}.dist-info/"
    with zipfile.ZipFile(wheel) as packed:
        assert {name for name in packed.namelist() if not name.startswith(about)} == wanted
        assert f"{about}licenses/LICENSE" in packed.namelist()
        metadata = message_from_bytes(packed.read(f"{about}METADATA"))
    assert (metadata["License-Expression"], metadata["Version"]) == ("MIT", __version__)


@slow
def test_the_installed_app_chats_and_opens_a_screen_with_styles_of_its_own(tuffy, server):
    with Terminal([tuffy]) as terminal:
        terminal.wait_for("compacts at")
        terminal.send("Hello")
        terminal.wait_for("1/1 succeeded")
        terminal.type("\x12")
        terminal.wait_until(lambda: "compacts at" not in terminal.screen and "Fine." in terminal.screen)
        terminal.type("\x11")
        assert terminal.wait_for_exit() == 0


@slow
def test_the_installed_engine_answers(tuffy, small_model):
    options = "--model", small_model, "--no-tools", "--temperature", "0", "--max-tokens", "40", "--context", "1024"
    assert "Paris" in run(tuffy, *options, "-p", "What is the capital of France?")


def with_their_needs(needs):
    found, waiting = {}, [(Requirement(need), "") for need in needs]
    while waiting:
        need, wanted_for = waiting.pop()
        name = canonicalize_name(need.name)
        if not need.marker or need.marker.evaluate({"extra": wanted_for}):
            extras = {"", *need.extras} - found.setdefault(name, set())
            found[name] |= extras
            waiting += [(Requirement(each), extra) for extra in extras for each in distribution(name).requires or ()]
    return set(found)


def licence_of(name):
    metadata = distribution(name).metadata
    classifiers = [line for line in metadata.get_all("Classifier", ()) if line.startswith("License")]
    # The old field can hold whole licences, of bundled parts too.
    return metadata.get("License-Expression") or " ".join(classifiers) or metadata.get("License", "")[:100]


def test_nothing_is_under_the_agpl_and_users_get_nothing_under_the_gpl():
    everything = {name: licence_of(name) for name in with_their_needs([*FOR_USERS, *EXTRAS["dev"]])}
    assert [name for name, text in everything.items() if re.search(r"(?i)AGPL|Affero", text)] == []
    under_the_gpl = {name for name, text in everything.items() if re.search(r"\bGPL|GNU General", text)}
    assert "piper-tts" in under_the_gpl
    assert under_the_gpl & with_their_needs(FOR_USERS) == set()


def test_users_get_exactly_what_the_source_imports():
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "tuffy_tui").rglob("*.py"))
    found = re.findall(r"(?m)^ *(?:from (\w+)[\w.]* import |import (\w+)[\w.]*(?:$| as |  #))", source)
    modules, homes = set(map("".join, found)) - sys.stdlib_module_names - {"tuffy_tui"}, packages_distributions()
    imported = {canonicalize_name(homes.get(module, [module])[0]) for module in modules}
    declared = {canonicalize_name(Requirement(need).name) for need in FOR_USERS}
    assert imported == declared - {"tzdata"}  # `zoneinfo` looks for that one itself.


def test_the_constraints_are_plain_pins_within_every_range():
    lines = (ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines()[1:]
    assert [line for line in lines if not re.fullmatch(r"[a-z\d-]+==[\w.]+", line)] == []
    pins = dict(line.split("==") for line in lines) | {"llama-cpp-python": version("llama-cpp-python")}
    linux = {"sys_platform": "linux", "platform_machine": "x86_64"}
    for need in map(Requirement, [*FOR_USERS, *EXTRAS["dev"]]):
        if not need.marker or need.marker.evaluate(linux):
            assert pins.get(canonicalize_name(need.name), "0") in need.specifier, f"Refresh the constraints for {need}"
            assert canonicalize_name(need.name) in pins
