"""Reaches the service, and starts it if none is running. All of it blocks."""

import hashlib
import os
import socket
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from tuffy_tui.core.secret_variables import secret_variables_in
from tuffy_tui.engine.cores import allowed_cpus
from tuffy_tui.engine.process import open_log
from tuffy_tui.engine.service import sockets

_PACKAGE = Path(__file__).resolve().parents[2]
_SECONDS_FOR_ANOTHER_START = 10
# What Python and the libraries need to start. The service gets no other variables.
_BASIC_VARIABLES = ("PATH", "HOME", "TMPDIR", "LANG", "LC_", "XDG_", "LD_", "NIX_LD", "DYLD_", "PYTHON")
# What changes how llama.cpp runs. Each model gets those of the client that loads it.
_ENGINE_VARIABLES = (
    *("GGML_", "LLAMA_", "MTMD_", "GOMP_", "OMP_", "KMP_", "MKL_", "OPENBLAS_", "VECLIB_", "MALLOC_", "GLIBC_"),
    *("CUDA_", "NVIDIA_", "HIP_", "ROCM_", "ROCR_", "HSA_", "VK_", "MESA_VK_", "ONEAPI_", "SYCL_", "ZE_", "ZES_"),
)


@cache
def code_fingerprint() -> str:
    """Differs for another installation or interpreter, and after any upgrade or edit."""
    stamps: list[object] = [sys.prefix, sys.version]
    for folder, folders, names in os.walk(_PACKAGE):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        stamps += [file_stamp(Path(folder, name)) for name in sorted(names) if name.endswith(".py")]
    return hashlib.blake2b(ascii(stamps).encode(), digest_size=5).hexdigest()


def file_stamp(path: Path) -> tuple[str, int, int] | None:
    """A value that changes with the file's contents."""
    with suppress(OSError, ValueError):
        status = path.stat()
        return str(path), status.st_size, status.st_mtime_ns
    return None


def engine_surroundings() -> dict[str, object]:
    """What an engine would inherit from this process, and gets from it by way of the service."""
    return {"variables": _variables(_ENGINE_VARIABLES), "cores": sorted(allowed_cpus())}


def connect_or_start(address: Path, logs: Path) -> socket.socket:
    """Connect to the service at `address`. Raises `OSError` if there is none, and none can be started."""
    _make_private_folder(address.parent)
    with suppress(FileNotFoundError, ConnectionRefusedError):
        return sockets.connect(address)
    from filelock import FileLock

    with FileLock(address.with_name("start.lock"), timeout=_SECONDS_FOR_ANOTHER_START, mode=0o600):
        with suppress(FileNotFoundError, ConnectionRefusedError):
            return sockets.connect(address)
        # The socket listens before the service runs, so clients queue on it and nobody has to poll.
        with socket.socket(socket.AF_UNIX) as listener:
            address.unlink(missing_ok=True)
            with sockets.short_path(address) as path:
                listener.bind(path)
            address.chmod(0o600)
            listener.listen()
            connection = sockets.connect(address)
            try:
                _start(address, listener, logs)
            except OSError:
                connection.close()
                raise
    return connection


def _make_private_folder(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if status.st_uid != os.geteuid():
        raise PermissionError(13, "Its folder belongs to another user")
    if status.st_mode & 0o077:
        folder.chmod(0o700)


def _start(address: Path, listener: socket.socket, logs: Path) -> None:
    """Start the service with none of this process's secrets, terminal, pipes or working folder."""
    environment = _variables(_BASIC_VARIABLES)
    search = [str(Path(each).absolute()) for each in environment.get("PYTHONPATH", "").split(os.pathsep) if each]
    if (_PACKAGE.parent / "pyproject.toml").exists():  # A checkout, which may not be the one that is installed.
        search.insert(0, str(_PACKAGE.parent))
    errors = open_log(logs / "service.log")
    try:
        subprocess.run(
            [sys.executable, "-P", "-m", str(__package__), str(address), str(listener.fileno()), str(logs)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            pass_fds=[listener.fileno()],
            cwd="/",
            env=environment | {"PYTHONPATH": os.pathsep.join(search)},
            start_new_session=True,
            check=False,
        )
    finally:
        os.close(errors)


def _variables(prefixes: tuple[str, ...]) -> dict[str, str]:
    wanted = {name: value for name, value in sorted(os.environ.items()) if name.startswith(prefixes)}
    secrets = secret_variables_in(wanted)
    return {name: value for name, value in wanted.items() if name not in secrets}
