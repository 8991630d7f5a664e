"""Make or refresh .venv. The scripts beside it call `install.py [--background] PART...`.

The parts are app, dev, engine, native (the engine, built here) and no-engine (stop installing it). With --background,
the engine's installer outlasts this script, and may take a prebuilt wheel. Without, it builds and is waited for.
"""

import fcntl
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from environment import (
    CONSTRAINTS,
    ENGINE,
    ENGINE_FOLDER,
    ENGINE_LOCK,
    ENGINE_LOG,
    ENGINE_STATUS,
    ENGINE_VERSION,
    PROJECT,
    PYTHON,
    ROOT,
    VENV,
    InstallError,
    is_current,
    is_engine_installing,
    read_status,
    remove_engine,
    require_compiler,
    site_packages,
    stamp,
    stamped_root,
    succeeds,
    write_status,
)

LOG = VENV / "install.log"
LOCK = VENV / "install.lock"
# The engine's wheel is installed without its dependencies, and this is the only one that Tuffy does not share.
APP_NEEDS = [*(need for need in PROJECT["dependencies"] if need != ENGINE), "diskcache"]
DEV_NEEDS = [need for extra in PROJECT["optional-dependencies"].values() for need in extra]
SECONDS_BETWEEN_LOOKS = 0.1


@contextmanager
def one_at_a_time() -> Iterator[None]:
    VENV.mkdir(exist_ok=True)
    with LOCK.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("Another launch is installing Tuffy. Waiting for it.", flush=True)
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def make_venv() -> None:
    has_moved = stamped_root("app") not in (None, str(ROOT))
    if not has_moved and succeeds(PYTHON, "-c", "import pip"):
        return
    print("Creating .venv", flush=True)
    for path in set(VENV.iterdir()) - {LOCK}:
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    if not succeeds(sys.executable, "-m", "venv", VENV):
        raise InstallError("Python could not create .venv.", "On Debian or Ubuntu: sudo apt install python3-venv")


def pip_succeeds(*arguments: str) -> bool:
    with LOG.open("ab") as log:
        command = [PYTHON, "-m", "pip", "install", "--disable-pip-version-check", *arguments]
        return subprocess.call(command, stdout=log, stderr=log) == 0


def tail_of(log: Path) -> str:
    return "\n".join(line[:200] for line in log.read_text(encoding="utf-8", errors="replace").splitlines()[-15:])


def pip_install(*arguments: str) -> None:
    if not pip_succeeds(*arguments):
        raise InstallError(f"\n{tail_of(LOG)}\n\nThe installation failed.", f"The whole log is {LOG}")


def install_tested_versions(needs: list[str], *options: str) -> None:
    """The constraints come from one Python on one system, and another may have no wheel of some version."""
    if not pip_succeeds(*options, "--only-binary", ":all:", "--constraint", str(CONSTRAINTS), *needs):
        print("The versions in constraints.txt could not be installed here. Trying the newest that can.", flush=True)
        pip_install(*options, "--prefer-binary", *needs)


def install_app() -> None:
    print("Installing Tuffy and its Python packages", flush=True)
    install_tested_versions(APP_NEEDS, "--no-compile")
    pip_install("--no-deps", "--editable", str(ROOT))
    # Bytecode would be a quarter of the wait, so it is written afterwards. Python may be told to write none itself.
    command = [PYTHON, "-m", "compileall", "-q", ROOT / "tuffy_tui", site_packages()]
    subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True)


def install_dev() -> None:
    print("Installing the test tools and the extras", flush=True)
    install_tested_versions(DEV_NEEDS)


def start_engine_installer(part: str, *, may_download: bool) -> bool:
    """Start install_engine.py if it has something to do. Returns whether it was started."""
    if is_current(part) or is_engine_installing():
        return False
    packages, was_native = site_packages(), stamped_root("native") is not None
    is_there = all((packages / name).exists() for name in ("llama_cpp", f"llama_cpp_python-{ENGINE_VERSION}.dist-info"))
    if not is_there:
        remove_engine(packages)  # Tuffy would call another version with the wrong structures.
    elif part == "engine" or was_native:
        stamp(part)
        return False
    ENGINE_FOLDER.mkdir(exist_ok=True)
    with ENGINE_LOCK.open("a") as lock, ENGINE_LOG.open("w") as log:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Taken here and handed over, so that the app never finds it free too early.
        write_status(state="running", step="starting")
        source = "wheel" if may_download and part == "engine" and not was_native else "build"
        installer = subprocess.Popen(
            [PYTHON, Path(__file__).with_name("install_engine.py"), part, source],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=ENGINE_FOLDER,
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )
        lock.truncate(0)
        lock.write(str(installer.pid))
    return True


def stop_engine_installer() -> None:
    if is_engine_installing():
        with suppress(ProcessLookupError):
            os.killpg(int(ENGINE_LOCK.read_text()), signal.SIGTERM)
        with ENGINE_LOCK.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
        print("The installation of llama.cpp was stopped.")
    ENGINE_STATUS.unlink(missing_ok=True)  # Or the app would report it as a failure.


def wait_for_engine(part: str) -> None:
    shown = None
    while is_engine_installing():
        status = read_status()
        tenths = 10 * status.get("done", 0) // (status.get("total") or 1)
        if "step" in status and (status["step"], tenths) != shown:
            shown = status["step"], tenths
            print(f"llama.cpp: {status['step']}" + (f" {10 * tenths}%" if status.get("total") else ""), flush=True)
        time.sleep(SECONDS_BETWEEN_LOOKS)
    if not is_current(part):
        status = read_status()
        cause = status.get("cause", "The installation of llama.cpp was stopped.")
        raise InstallError(f"\n{tail_of(ENGINE_LOG)}\n\n{cause}", status.get("remedy", "Run this again."))


def main(parts: list[str], *, is_background: bool) -> None:
    engine = next((part for part in parts if part in ("engine", "native")), None)
    if engine and stamped_root(engine) is None and (engine == "native" or not is_background):
        require_compiler()  # Before anything slow, so that the answer comes at once.
    with one_at_a_time():
        if "no-engine" in parts:
            stop_engine_installer()
        make_venv()
        for part, install in (("app", install_app), ("dev", install_dev)):
            if part in parts and not is_current(part):
                install()
                stamp(part)
        has_started = engine and start_engine_installer(engine, may_download=is_background)
    if has_started and is_background:
        print("Installing llama.cpp in the background, also after you quit. TUFFY_LOCAL=0 scripts/run stops that.")
    elif engine and not is_background:
        try:
            wait_for_engine(engine)
        except KeyboardInterrupt:
            if has_started:
                stop_engine_installer()
            raise


if __name__ == "__main__":
    try:
        main(sys.argv[1:], is_background="--background" in sys.argv)
    except InstallError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        print("\nStopped. Run it again to go on.")
        sys.exit(130)
