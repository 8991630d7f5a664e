"""Install llama-cpp-python into .venv, from its maker's wheel or else from source. install.py starts it.

    install_engine.py PART wheel|build

A wheel is unpacked beside the environment, has to run a model there, and only then moves in. So the app sees a whole
and working engine, or none. Progress goes to the status file, and all other output to the log.
"""

import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path

import hardware
import wheels
from environment import (
    ENGINE,
    ENGINE_FOLDER,
    ENGINE_LOG,
    ENGINE_ORIGIN,
    ENGINE_VERSION,
    PYTHON,
    SKIP_HINT,
    InstallError,
    output_of,
    remove_engine,
    require_compiler,
    site_packages,
    stamp,
    write_status,
)

SCRIPTS = Path(__file__).resolve().parent
WORK = ENGINE_FOLDER / "work"
STAGED = WORK / "staged"
BUILD_STEP = re.compile(r"\s*\[(?:(\d+)/(\d+)|\s*(\d+)%)\]")  # Ninja counts steps, Make gives a percentage.
ERROR_LINE = re.compile(r"\berror: |CMake Error", re.IGNORECASE)
SECONDS_FOR_THE_TRIAL = 300  # A GPU's driver may have to compile the kernels first.
TRY_AGAIN = f"The log is {ENGINE_LOG}. scripts/run tries again. {SKIP_HINT}"


def report(backend: str, step: str, done: int = 0, total: int = 0) -> None:
    write_status(state="running", backend=backend, step=step, done=done, total=total)


def empty_work_folder() -> None:
    shutil.rmtree(WORK, ignore_errors=True)
    WORK.mkdir()


def fault_of(wheel: Path, backend: str) -> str:
    """Unpack a wheel into the staging folder, and run a tiny model with it. Returns what went wrong, if anything."""
    report(backend, "testing")
    unconfigured = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
    unpack = [PYTHON, "-m", "pip", "install", "--disable-pip-version-check", "--no-index", "--no-deps", "--target"]
    if subprocess.call([*unpack, STAGED, wheel], env=unconfigured | {"PIP_CONFIG_FILE": os.devnull}):
        return "its wheel cannot be unpacked"
    try:
        status = subprocess.call(
            [PYTHON, SCRIPTS / "trial_load.py", ENGINE_VERSION, backend, WORK / "tiny.gguf"],
            env=os.environ | {"PYTHONPATH": str(STAGED)},
            timeout=SECONDS_FOR_THE_TRIAL,
        )
    except subprocess.TimeoutExpired:
        return "it hangs on a model"
    if status < 0:
        return f"it crashes with {signal.Signals(-status).name}"
    return "it cannot run a model" if status else ""


def stage_prebuilt() -> hardware.Index | None:
    """Stage the first of the maker's wheels for this machine that works, and return its index."""
    for index in hardware.suitable_indexes():
        empty_work_folder()
        report(index.backend, "looking for a wheel")
        try:
            wheel = wheels.download(wheels.find(index.name), WORK, partial(report, index.backend, "downloading"))
            if not (fault := fault_of(wheel, index.backend)):
                return index
            print(f"The {index.name} wheel is not used: {fault}.", flush=True)
        except wheels.NoWheelError as error:
            print(f"The {index.name} wheel is not used: {error}.", flush=True)
            if isinstance(error, wheels.UnreachableError):  # All the indexes are on one host.
                break
    return None


def build_environment(backend: str) -> dict[str, str]:
    defines = [f"CMAKE_PROJECT_llama.cpp_INCLUDE={SCRIPTS / 'lean-llama.cmake'}"]
    environment, flags = dict(os.environ), os.environ.get("CMAKE_ARGS", "")
    if backend == "CUDA":
        defines.append("GGML_CUDA=ON")
    # pip files a built wheel under its source alone, so a shared cache would hand back another kind of build.
    if cache := output_of(PYTHON, "-m", "pip", "cache", "dir"):
        recipe = b"".join(path.read_bytes() for path in sorted(SCRIPTS.glob("*.cmake")))
        digest = hashlib.sha256(recipe + os.fsencode(f"{flags} {sorted(hardware.cpu_flags())}")).hexdigest()[:8]
        environment["PIP_CACHE_DIR"] = str(Path(cache.strip(), f"{backend.lower()}-{digest}"))
    return environment | {"SKBUILD_CMAKE_DEFINE": ";".join(defines)}


def build(environment: dict[str, str], on_step: Callable[[int, int], None], *options: str) -> bool:
    """Have pip put a wheel into the work folder. Returns whether it compiled one, and did not take it from a cache."""
    command = [PYTHON, "-m", "pip", "wheel", "--disable-pip-version-check", "--verbose", "--no-deps", *options]
    has_compiled, first_error = False, ""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,  # A pip that is stopped leaves its own.
        subprocess.Popen(
            [*command, "--wheel-dir", WORK, ENGINE],
            env=environment | {"TMPDIR": scratch},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as pip,
    ):
        assert pip.stdout
        try:
            for line in pip.stdout:
                print(line, end="", flush=True)
                if step := BUILD_STEP.match(line):
                    has_compiled = True
                    on_step(int(step[1] or step[3]), int(step[2] or 100))
                elif not first_error and ERROR_LINE.search(line):
                    first_error = line.strip().rstrip(".")[-200:]
        except BaseException:
            pip.terminate()  # Or leaving this block would wait for the whole build.
            raise
    if pip.returncode:
        raise InstallError(f"llama.cpp could not be built: {first_error or 'pip failed'}.", TRY_AGAIN)
    return has_compiled


def stage_own_build() -> None:
    require_compiler()
    backend = hardware.backend_to_build()
    environment = build_environment(backend)
    for options in ((), ("--no-cache-dir",)):  # The cache may be shared with a machine of another kind.
        empty_work_folder()
        report(backend, "fetching the source")
        has_compiled = build(environment, partial(report, backend, "compiling"), *options)
        # Whatever flags it was built with, it is enough that it runs.
        if not (fault := fault_of(next(WORK.glob("*.whl")), "")):
            return
        if has_compiled:
            break
    raise InstallError(f"llama.cpp was built, but {fault}.", TRY_AGAIN)


def move_in() -> None:
    """Move the staged engine into the environment. The package goes last, since the app looks for that."""
    packages = site_packages()
    replaced = WORK / "replaced"
    if (packages / "llama_cpp").exists():
        (packages / "llama_cpp").rename(replaced)
    remove_engine(packages)
    for folder in sorted(STAGED.glob("llama_cpp*"), reverse=True):
        folder.rename(packages / folder.name)


def install(part: str, source: str) -> None:
    # Whoever sets flags wants a build with them.
    index = stage_prebuilt() if source == "wheel" and wheels.INDEXES and not os.environ.get("CMAKE_ARGS") else None
    if not index:
        stage_own_build()
    move_in()
    origin = {"index": index.name if index else None, "advice": hardware.advice(index)}
    ENGINE_ORIGIN.write_text(json.dumps(origin), encoding="utf-8")
    for name in {"engine", part}:
        stamp(name)


def main(part: str, source: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped."))
    os.nice(10)  # The app and its download go first.
    # Its input closes when this process ends, in whatever way. It then stops the rest of the group, such as a build.
    # It outlasts a signal to the group, which misses a program that is started a moment later.
    stop_the_group = f"trap '' TERM; read _; kill -s TERM -- -{os.getpid()}"
    lifeline, _ = os.pipe()
    subprocess.Popen(["/bin/sh", "-c", stop_the_group], stdin=lifeline)
    try:
        install(part, source)
        write_status(state="ready")
    except InstallError as error:
        write_status(state="failed", cause=error.cause, remedy=error.remedy)
    except OSError as error:
        traceback.print_exc()
        shutil.rmtree(WORK, ignore_errors=True)  # The disk may be too full for the status.
        write_status(state="failed", cause=f"llama.cpp could not be installed: {error.strerror}.", remedy=TRY_AGAIN)
    finally:
        shutil.rmtree(WORK, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
