"""Make or refresh .venv. Called by the scripts beside it as `install.py PART...`, with app, engine or dev."""

import os
import platform
import re
import shutil
import subprocess
import sys
import time
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
STAMPS = VENV / "stamps"
LOG = VENV / "install.log"
CONSTRAINTS = ROOT / "constraints.txt"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
ENGINE = next(need for need in PROJECT["dependencies"] if need.startswith("llama-cpp-python"))
APP_NEEDS = [need for need in PROJECT["dependencies"] if need != ENGINE]
DEV_NEEDS = [need for extra in PROJECT["optional-dependencies"].values() for need in extra]
SKIP_HINT = "To use model servers only, skip the build: TUFFY_LOCAL=0 scripts/run"
BUILD_STEP = re.compile(r"\s*\[(?:(\d+)/(\d+)|\s*(\d+)%)\]")  # Ninja counts steps, Make gives a percentage.


def succeeds(*command: str | Path) -> bool:
    try:
        return subprocess.run(command, capture_output=True, check=False).returncode == 0
    except OSError:
        return False


def stamped_root(part: str) -> str | None:
    stamp = STAMPS / part
    return stamp.read_text(encoding="utf-8").rstrip("\n") if stamp.exists() else None


def make_venv() -> None:
    moved = stamped_root("app") not in (None, str(ROOT))
    if not moved and succeeds(PYTHON, "-m", "pip", "--version"):
        return
    print("Creating .venv", flush=True)
    if not succeeds(sys.executable, "-m", "venv", "--clear", VENV):
        sys.exit("Python could not create .venv. On Debian or Ubuntu: sudo apt install python3-venv")


def pip_succeeds(*arguments: str, environment: dict[str, str] | None = None) -> bool:
    """Run pip with its output in the log, and show only how far a build has come."""
    started, shown = time.monotonic(), -10
    command = [PYTHON, "-m", "pip", "install", "--disable-pip-version-check", *arguments]
    with (
        LOG.open("a", encoding="utf-8") as log,
        subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
        ) as pip,
    ):
        assert pip.stdout
        for line in pip.stdout:
            log.write(line)
            if step := BUILD_STEP.match(line):
                percent = int(step[3] or 100 * int(step[1]) // int(step[2]))
                report = f"  compiling {percent:3}%  {time.monotonic() - started:.0f}s"
                if sys.stdout.isatty():
                    print(report, end="\r", flush=True)
                elif percent >= shown + 10:
                    print(report, flush=True)
                    shown = percent
    return pip.returncode == 0


def pip_install(*arguments: str, environment: dict[str, str] | None = None, hint: str = "") -> None:
    if not pip_succeeds(*arguments, environment=environment):
        tail = "\n".join(line[:200] for line in LOG.read_text(encoding="utf-8").splitlines()[-15:])
        sys.exit(f"\n{tail}\n\nThe installation failed. The whole log is {LOG}\n{hint}".rstrip())


def install_tested_versions(needs: list[str]) -> None:
    """The constraints come from one Python on one system, and another may have no wheel of some version."""
    if not pip_succeeds("--only-binary", ":all:", "--constraint", str(CONSTRAINTS), *needs):
        print("The versions in constraints.txt could not be installed here. Trying the newest that can.", flush=True)
        pip_install("--prefer-binary", *needs)


def require_compiler() -> None:
    if sys.platform == "darwin":
        found, fix = succeeds("xcode-select", "-p"), "xcode-select --install"
    else:
        found = any(shutil.which(name) for name in (*os.environ.get("CXX", "").split()[:1], "c++", "g++", "clang++"))
        fixes = {
            "apt-get": "sudo apt install build-essential",
            "dnf": "sudo dnf install gcc-c++ make",
            "pacman": "sudo pacman -S base-devel",
            "zypper": "sudo zypper install gcc-c++ make",
            "apk": "sudo apk add build-base",
        }
        fix = next((fix for tool, fix in fixes.items() if shutil.which(tool)), "install g++ or clang++")
    if not found:
        sys.exit(f"Local models need a C++ compiler to build llama.cpp, and none was found.\nFix: {fix}\n{SKIP_HINT}")


def choose_backend() -> str:
    if sys.platform == "darwin" and platform.machine() == "arm64":
        return "Metal"  # llama-cpp-python turns it on by itself.
    if succeeds("nvidia-smi", "-L"):
        if shutil.which("nvcc") or os.environ.get("CUDACXX"):
            return "CUDA"
        print("An NVIDIA GPU is here, but no nvcc. To use it, install the CUDA toolkit and delete .venv.")
    return "CPU"


def install_engine() -> None:
    name, version = ENGINE.split("==")
    if succeeds(PYTHON, "-c", f"import importlib.metadata as m; assert m.version({name!r}) == {version!r}"):
        return
    backend = choose_backend()
    defines = [f"CMAKE_PROJECT_llama.cpp_INCLUDE={ROOT / 'scripts' / 'lean-llama.cmake'}"]
    environment = dict(os.environ)
    if backend == "CUDA":
        defines.append("GGML_CUDA=ON")
        # pip files a built wheel under its source alone, so a shared cache would hand back a CPU build.
        cache = subprocess.run([PYTHON, "-m", "pip", "cache", "dir"], capture_output=True, text=True, check=False)
        if cache.returncode == 0:
            environment["PIP_CACHE_DIR"] = str(Path(cache.stdout.strip()) / "cuda")
    environment["SKBUILD_CMAKE_DEFINE"] = ";".join(defines)
    print(f"Building llama.cpp for {backend}. This takes minutes, once: pip keeps the result.\n{SKIP_HINT}", flush=True)
    pip_install("--verbose", ENGINE, environment=environment, hint=SKIP_HINT)
    print("llama.cpp is ready.        ")


def install_app() -> None:
    print("Installing Tuffy and its Python packages", flush=True)
    install_tested_versions(APP_NEEDS)
    pip_install("--no-deps", "--editable", str(ROOT))
    # pip compiles what it copies, but not an editable checkout, and Python may be told to write no bytecode.
    succeeds(PYTHON, "-m", "compileall", "-q", ROOT / "tuffy_tui")


def install_dev() -> None:
    print("Installing the test tools and the extras", flush=True)
    install_tested_versions(DEV_NEEDS)


def is_current(part: str) -> bool:
    changed = max(path.stat().st_mtime for path in (ROOT / "pyproject.toml", CONSTRAINTS))
    return stamped_root(part) == str(ROOT) and (STAMPS / part).stat().st_mtime > changed


def main(parts: list[str]) -> None:
    if "engine" in parts and stamped_root("engine") is None:
        require_compiler()  # Before anything slow, so that the answer comes at once.
    make_venv()
    STAMPS.mkdir(exist_ok=True)
    installers = {"app": install_app, "engine": install_engine, "dev": install_dev}
    for part in parts:
        if not is_current(part):
            installers[part]()
        (STAMPS / part).write_text(f"{ROOT}\n", encoding="utf-8")


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        print("\nStopped. Run it again to go on.")
        sys.exit(130)
