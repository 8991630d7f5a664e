"""The scripts, in a clone of their own. pip reaches no index, and the maker's are on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import time
import venv
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from tests.support.installing import PLATFORM, VERSION, WHEEL_NAME, WheelIndexes, make_wheel, stand_in_source
from tuffy_tui.core.errors import ProviderError
from tuffy_tui.engine import client

ROOT = Path(__file__).parents[2]
MODULES = ("environment", "install", "install_engine", "hardware", "wheels")
ANSWERED = 3  # The exit status of a reply that reaches --max-tokens.
MODERN = "sse4_2 avx avx2 bmi2 fma f16c"


def copy_of_the_scripts(folder):
    shutil.copytree(ROOT / "scripts", folder / "scripts", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "constraints.txt"):
        os.utime(shutil.copy(ROOT / name, folder), (1, 1))
    return folder


def path_without_a_compiler(folder):
    folder.mkdir()
    (folder / "python3").symlink_to(os.path.realpath(sys.executable))
    for name in ("bash", "dirname"):
        (folder / name).symlink_to(shutil.which(name))
    return str(folder)


class Clone:
    """A clone whose Python packages are in, as links to those of the tests. It has no llama.cpp."""

    def __init__(self, folder):
        self.root = copy_of_the_scripts(folder).resolve()
        self.venv = self.root / ".venv"
        self.engine = self.venv / "engine"
        venv.create(self.venv, symlinks=True)
        self.packages = next(self.venv.glob("lib/*/site-packages"))
        for path in Path(sysconfig.get_path("purelib")).iterdir():
            if not path.name.startswith("llama_cpp") and path.suffix != ".pth":
                (self.packages / path.name).symlink_to(path)
        (self.packages / "tuffy.pth").write_text(str(ROOT))
        (self.venv / "bin" / "tuffy").write_text('#!/bin/sh\nexec "${0%/*}/python" -m tuffy_tui "$@"\n')
        (self.venv / "bin" / "tuffy").chmod(0o755)
        (self.venv / "stamps").mkdir()
        (self.venv / "stamps" / "app").write_text(f"{self.root}\n")

    def start(self, *arguments, **variables):
        command, pipe = [self.root / "scripts" / "run", *map(str, arguments)], subprocess.PIPE
        options = {"stdin": subprocess.DEVNULL, "stdout": pipe, "stderr": pipe, "text": True}
        return subprocess.Popen(command, env=os.environ | variables, **options)

    def ask(self, model, **variables):
        return self.start("--model", model, "--no-tools", "--max-tokens", 2, "-p", "Hi", **variables)

    def read(self, name):
        return json.loads((self.engine / name).read_bytes())

    def wait_for_step(self, step):
        deadline = time.monotonic() + 60
        while not (self.engine / "status.json").exists() or self.read("status.json").get("step") != step:
            assert time.monotonic() < deadline, (self.engine / "install.log").read_text()
            time.sleep(0.02)
        return psutil.Process(int((self.engine / "lock").read_text()))


def ended(launch):
    """A launch's exit status and its stderr."""
    told = launch.communicate()[1]
    assert "Traceback" not in told, told
    return launch.returncode, told


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    return make_wheel(tmp_path_factory.mktemp("wheel"))


@pytest.fixture
def indexes(monkeypatch):
    with WheelIndexes() as indexes:
        monkeypatch.setenv("TUFFY_WHEELS", indexes.root)
        yield indexes


@pytest.fixture
def clone(tmp_path, indexes, monkeypatch):
    for name in ("TUFFY_LOCAL", "CMAKE_ARGS", "PIP_FIND_LINKS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    yield (clone := Clone(tmp_path / "a clone"))
    ended(clone.start("--version", TUFFY_LOCAL="0"))


@pytest.fixture
def scripts(tmp_path, indexes, monkeypatch):
    """The scripts' modules, in a copy of what they read."""
    monkeypatch.syspath_prepend(copy_of_the_scripts(tmp_path) / "scripts")
    yield SimpleNamespace(**{name: import_module(name) for name in MODULES})
    for name in MODULES:
        del sys.modules[name]


def test_a_prebuilt_wheel_answers_with_no_compiler_and_whatever_pip_is_told(clone, indexes, wheel, tiny, tmp_path):
    indexes.files["cpu"] = {WHEEL_NAME: wheel.read_bytes()}
    hostile = {"PIP_NO_BINARY": ":all:", "PIP_REQUIRE_HASHES": "1", "PIP_USER": "1", "PIP_DRY_RUN": "1"}
    status, told = ended(clone.ask(tiny, PATH=path_without_a_compiler(tmp_path / "bin"), **hostile))
    assert (status, clone.read("origin.json")["index"]) == (ANSWERED, "cpu"), told
    assert "Installing llama.cpp: testing" in told
    asked = len(indexes.asked)
    assert (ended(clone.start("--version")), len(indexes.asked)) == ((0, ""), asked)


@pytest.mark.slow
def test_a_wheel_that_crashes_gives_way_to_one_build_for_all_launches(clone, indexes, wheel, tiny, tmp_path):
    crashing = make_wheel(tmp_path / "old", f"import os; os.kill(os.getpid(), {signal.SIGILL})")
    indexes.files["cpu"], gate = {WHEEL_NAME: crashing.read_bytes()}, tmp_path / "gate"
    source = stand_in_source(tmp_path, wheel, f"while not os.path.exists({str(gate)!r}): time.sleep(0.02)")
    quitting, waiting = clone.start("--version", **source), clone.ask(tiny, **source)
    assert ended(quitting)[0] == 0
    clone.wait_for_step("compiling")
    assert list(clone.packages.glob("llama_cpp*")) == []
    next(line for line in waiting.stderr if "Installing llama.cpp: compiling · 25%" in line)
    gate.touch()
    assert (ended(waiting)[0], clone.read("origin.json")["index"]) == (ANSWERED, None)
    log = (clone.engine / "install.log").read_text()
    assert ("it crashes with SIGILL" in log, log.count("[1/4]"), len(indexes.asked)) == (True, 1, 2)


@pytest.mark.slow
def test_with_no_wheel_and_no_compiler_servers_work_and_a_local_model_names_the_fix(clone, server, tiny, tmp_path):
    path = path_without_a_compiler(tmp_path / "bin")
    status, told = ended(clone.ask(tiny, PATH=path))
    assert (status, "need a C++ compiler" in told, "Fix: " in told, "TUFFY_LOCAL=0" in told) == (1, True, True, True)
    assert clone.ask("alpha", PATH=path).communicate()[0] == "Fine.\n"
    assert "Local models need llama.cpp, which is not installed" in ended(clone.ask(tiny, TUFFY_LOCAL="0"))[1]


@pytest.mark.slow
def test_a_killed_or_failed_build_is_explained_and_the_next_launch_tries_again(clone, wheel, tiny, tmp_path):
    endless = "while True: print('[1/4]', flush=True); time.sleep(0.05)"
    waiting = clone.ask(tiny, **stand_in_source(tmp_path, wheel, endless))
    installer = clone.wait_for_step("compiling")
    build = installer.children(recursive=True)
    installer.kill()
    status, told = ended(waiting)
    assert (status, "The installation of llama.cpp was stopped. Start Tuffy again" in told) == (1, True)
    assert [each for each in psutil.wait_procs(build, 5)[1] if each.status() != "zombie"] == []
    failing = "raise SystemExit('ggml.cpp:1: fatal error: No space left on device')"
    status, told = ended(clone.ask(tiny, **stand_in_source(tmp_path, wheel, failing)))
    assert (status, "could not be built: ggml.cpp:1: fatal error: No space left on device." in told) == (1, True)
    assert ended(clone.ask(tiny, **stand_in_source(tmp_path, wheel)))[0] == ANSWERED


@pytest.mark.slow
def test_an_installer_that_is_told_to_end_takes_a_silent_build_along(clone, wheel, tmp_path):
    ended(clone.start("--version", **stand_in_source(tmp_path, wheel, "time.sleep(99)")))
    installer = clone.wait_for_step("compiling")
    processes = [installer, *installer.children(recursive=True)]
    installer.terminate()
    assert [each for each in psutil.wait_procs(processes, 5)[1] if each.status() != "zombie"] == []


@pytest.mark.slow
def test_the_old_engine_works_during_a_native_build_and_servers_only_stops_it(clone, indexes, wheel, tiny, tmp_path):
    indexes.files["cpu"] = {WHEEL_NAME: wheel.read_bytes()}
    assert ended(clone.ask(tiny))[0] == ANSWERED
    slow_source = stand_in_source(tmp_path, wheel, "time.sleep(99)")
    assert ended(clone.ask(tiny, TUFFY_LOCAL="native", **slow_source))[0] == ANSWERED
    build = clone.wait_for_step("compiling").children(recursive=True)
    assert ended(clone.start("--version", TUFFY_LOCAL="0")) == (0, "The installation of llama.cpp was stopped.\n")
    assert [each for each in psutil.wait_procs(build, 5)[1] if each.status() != "zombie"] == []
    assert (clone.read("origin.json")["index"], (clone.engine / "work").exists()) == ("cpu", False)
    waited_for = [sys.executable, clone.root / "scripts" / "install.py", "app", "native"]
    subprocess.run(waited_for, env=os.environ | stand_in_source(tmp_path, wheel), check=True)
    assert (clone.read("origin.json")["index"], len(indexes.asked), ended(clone.ask(tiny))[0]) == (None, 2, ANSWERED)


def test_the_test_script_asks_for_no_wheel_and_names_a_missing_compiler_at_once(tmp_path, indexes):
    clone, tools = copy_of_the_scripts(tmp_path / "a clone"), path_without_a_compiler(tmp_path / "bin")
    variables = {"PATH": tools, "TUFFY_WHEELS": indexes.root}
    run = subprocess.run([clone / "scripts" / "test"], env=variables, capture_output=True, text=True, check=False)
    assert (run.returncode, run.stdout, (clone / ".venv").exists(), indexes.asked) == (1, "", False, [])
    assert "need a C++ compiler" in run.stderr


def test_only_a_whole_wheel_of_the_pinned_version_for_this_system_is_taken(scripts, indexes, tmp_path):
    wheels, others = scripts.wheels, (WHEEL_NAME.replace(VERSION, "9.9"), WHEEL_NAME.replace(PLATFORM, "win_amd64"))
    too_new = WHEEL_NAME.replace("-linux_", "-manylinux_2_999_").replace("-macosx_", "-macosx_99")
    indexes.files["cpu"] = dict.fromkeys((*others, too_new, f"llama_cpp_python-{VERSION}.tar.gz"), b"other")
    for index, reason in (("cpu", f"none of version {VERSION} for this system"), ("metal", "HTTP 404")):
        with pytest.raises(wheels.NoWheelError, match=reason):
            wheels.find(index)
    indexes.files["cpu"][WHEEL_NAME] = b"right"
    assert wheels.download(wheels.find("cpu"), tmp_path, lambda *_: None).read_bytes() == b"right"
    indexes.garbled.add("cpu")
    with pytest.raises(wheels.NoWheelError, match="checksum"):
        wheels.download(wheels.find("cpu"), tmp_path, lambda *_: None)


def test_an_index_that_never_answers_is_given_up(scripts, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setattr(scripts.wheels, "INDEXES", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setattr(scripts.wheels, "SECONDS_FOR_AN_INDEX", 0.1)
        with pytest.raises(scripts.wheels.UnreachableError, match="no answer"):
            scripts.wheels.find("cpu")


@pytest.mark.parametrize(
    ("machine", "names"),
    [
        ({}, ["cpu"]),
        ({"flags": "sse4_2 avx f16c"}, []),
        ({"system": ("linux", "aarch64"), "flags": "asimd"}, ["cpu"]),
        ({"system": ("darwin", "arm64")}, ["metal", "cpu"]),
        ({"system": ("darwin", "x86_64")}, []),
        ({"nvidia": ("13.1", "8.9"), "runtime": (13, 2), "nvcc": True}, ["cu130"]),
        ({"nvidia": ("13.1", "6.1"), "runtime": (12, 9)}, ["cu125", "vulkan", "cpu"]),
        ({"nvidia": ("12.4", "8.6"), "runtime": (12, 2), "nvcc": True}, ["cu122"]),
        ({"nvidia": ("12.4", "9.0"), "runtime": (11, 8), "nvcc": True}, []),
        ({"nvidia": ("12.4", "8.6")}, ["vulkan", "cpu"]),
        ({"card": ("0x1002", "0000:03:00.0", 2**33)}, ["vulkan", "cpu"]),
        ({"card": ("0x1002", "0000:c4:00.0", 2**29)}, ["cpu"]),
        ({"card": ("0x8086", "0000:00:02.0", 0)}, ["cpu"]),
        ({"card": ("0x8086", "0000:03:00.0", 0)}, ["vulkan", "cpu"]),
    ],
)
def test_the_indexes_follow_the_processor_the_driver_and_the_libraries(scripts, tmp_path, monkeypatch, machine, names):
    hardware, tools, (system, processor) = (
        scripts.hardware,
        tmp_path / "bin",
        machine.get("system", ("linux", "x86_64")),
    )
    monkeypatch.setattr(hardware, "sys", SimpleNamespace(platform=system))
    monkeypatch.setattr(hardware, "platform", SimpleNamespace(machine=lambda: processor))
    monkeypatch.setattr(hardware, "can_load", lambda _: True)
    runtime = machine.get("runtime", (0, 0))
    monkeypatch.setattr(hardware, "cuda_runtime", lambda major: runtime if major == runtime[0] else None)
    hardware.CPU_INFO, hardware.GRAPHICS_CARDS = tmp_path / "cpuinfo", tmp_path / "drm"
    hardware.CPU_INFO.write_text(f"processor\t: 0\nflags\t\t: {machine.get('flags', MODERN)}\n")
    tools.mkdir()
    monkeypatch.setenv("PATH", str(tools))
    monkeypatch.delenv("CUDACXX", raising=False)
    programs = {"nvcc": ""} if "nvcc" in machine else {}
    if "nvidia" in machine:
        driver, capability = machine["nvidia"]
        programs["nvidia-smi"] = f'case "$1" in --query*) echo {capability};; *) echo "CUDA Version: {driver} |"; esac'
    for name, program in programs.items():
        (tools / name).write_text(f"#!/bin/sh\n{program}\n")
        (tools / name).chmod(0o755)
    if "card" in machine:
        vendor, address, memory = machine["card"]
        for folder in (device := tmp_path / address, card := tmp_path / "drm" / "card0"):
            folder.mkdir(parents=True)
        (card / "device").symlink_to(device)
        (device / "vendor").write_text(f"{vendor}\n")
        (device / "mem_info_vram_total").write_text(f"{memory}\n")
    assert [index.name for index in hardware.suitable_indexes()] == names


def test_a_native_build_is_advised_only_where_it_beats_the_wheel(scripts, tmp_path, monkeypatch):
    hardware, wheel = scripts.hardware, scripts.hardware.Index("cpu", "CPU")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CMAKE_ARGS", raising=False)
    hardware.CPU_INFO = tmp_path / "cpuinfo"
    hardware.CPU_INFO.write_text("Features : fp asimd\n")
    assert hardware.advice(wheel) == ""
    for line in (f"flags : {MODERN}\n", "Features : fp asimd asimddp\n"):
        hardware.CPU_INFO.write_text(line)
        assert ("TUFFY_LOCAL=native" in hardware.advice(wheel), hardware.advice(None)) == (True, "")


def test_a_local_model_without_llama_cpp_names_the_command_that_builds_it(monkeypatch):
    monkeypatch.setattr("tuffy_tui.core.extras.find_spec", lambda _: None)
    with pytest.raises(ProviderError, match="TUFFY_LOCAL=1 scripts/run"):
        client.require_llama_cpp()


@pytest.mark.parametrize("changed", ["pyproject.toml", "constraints.txt"])
def test_both_scripts_notice_a_stale_environment(scripts, changed):
    install = scripts.environment

    def verdicts():
        check = ["bash", "-c", '. "$0" && installed app', install.ROOT / "scripts" / "environment.sh"]
        return install.is_current("app"), subprocess.call(check) == 0

    install.STAMPS.mkdir(parents=True)
    (install.STAMPS / "app").write_text(f"{install.ROOT}\n")
    os.utime(install.STAMPS / "app", (100, 100))
    assert verdicts() == (True, True)
    (install.ROOT / changed).touch()
    assert verdicts() == (False, False)


def test_constraints_that_cannot_be_met_do_not_stop_an_installation(scripts, capsys):
    install = scripts.install
    install.PYTHON.parent.mkdir(parents=True)
    install.PYTHON.write_text('#!/bin/sh\necho "$*"\ncase "$*" in *constraints.txt*) exit 1; esac\n')
    install.PYTHON.chmod(0o755)
    install.install_tested_versions(["numpy>=2"])
    first, second = install.LOG.read_text().splitlines()
    assert first.endswith("constraints.txt numpy>=2")
    assert second.endswith("--prefer-binary numpy>=2")
    assert "Trying the newest" in capsys.readouterr().out


def test_a_changed_recipe_is_never_answered_with_a_cached_wheel(scripts, tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(scripts.install_engine, "PYTHON", sys.executable)
    before = scripts.install_engine.build_environment("CPU")["PIP_CACHE_DIR"]
    assert scripts.install_engine.build_environment("CPU")["PIP_CACHE_DIR"] == before
    (tmp_path / "scripts" / "faster-kernels.cmake").write_text("# Another recipe.\n")
    assert scripts.install_engine.build_environment("CPU")["PIP_CACHE_DIR"] != before
