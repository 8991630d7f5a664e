"""What the installers share: the layout of .venv, its stamps, and the engine installer's status."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
STAMPS = VENV / "stamps"
CONSTRAINTS = ROOT / "constraints.txt"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
ENGINE = next(need for need in PROJECT["dependencies"] if need.startswith("llama-cpp-python"))
ENGINE_VERSION = ENGINE.partition("==")[2]
SKIP_HINT = "To use model servers only: TUFFY_LOCAL=0 scripts/run"

# tuffy_tui/models/engine_setup.py reads the first three.
ENGINE_FOLDER = VENV / "engine"
ENGINE_LOCK = ENGINE_FOLDER / "lock"  # Held for as long as the engine's installer runs. It contains its process id.
ENGINE_STATUS = ENGINE_FOLDER / "status.json"
ENGINE_ORIGIN = ENGINE_FOLDER / "origin.json"
ENGINE_LOG = ENGINE_FOLDER / "install.log"


class InstallError(Exception):
    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause}\n{remedy}")
        self.cause = cause
        self.remedy = remedy


def output_of(*command: str | Path) -> str | None:
    """What a quick command prints, or `None` if it is missing, fails or hangs."""
    try:
        return subprocess.check_output(command, stderr=subprocess.DEVNULL, text=True, errors="replace", timeout=120)
    except (OSError, subprocess.SubprocessError):
        return None


def succeeds(*command: str | Path) -> bool:
    return output_of(*command) is not None


def site_packages() -> Path:
    where = output_of(PYTHON, "-c", "import sysconfig; print(sysconfig.get_path('platlib'))")
    if not where:
        raise InstallError("The Python in .venv does not run.", "Delete .venv, and run this again.")
    return Path(where.rstrip("\n"))


def remove_engine(packages: Path) -> None:
    for folder in sorted(packages.glob("llama_cpp*")):
        shutil.rmtree(folder)
    ENGINE_ORIGIN.unlink(missing_ok=True)


def stamped_root(part: str) -> str | None:
    path = STAMPS / part
    return path.read_text(encoding="utf-8").rstrip("\n") if path.exists() else None


def stamp(part: str) -> None:
    STAMPS.mkdir(exist_ok=True)
    (STAMPS / part).write_text(f"{ROOT}\n", encoding="utf-8")


def is_current(part: str) -> bool:
    changed = max(path.stat().st_mtime for path in (ROOT / "pyproject.toml", CONSTRAINTS))
    return stamped_root(part) == str(ROOT) and (STAMPS / part).stat().st_mtime > changed


def write_status(**status: object) -> None:
    partial = ENGINE_STATUS.with_suffix(".partial")
    partial.write_text(json.dumps(status), encoding="utf-8")
    partial.replace(ENGINE_STATUS)


def read_status() -> dict[str, Any]:
    return dict(json.loads(ENGINE_STATUS.read_bytes())) if ENGINE_STATUS.exists() else {}


def is_engine_installing() -> bool:
    try:
        with ENGINE_LOCK.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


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
        raise InstallError(
            "Local models need a C++ compiler to build llama.cpp, and none was found.",
            f"Fix: {fix}, and run scripts/run again. {SKIP_HINT}",
        )
