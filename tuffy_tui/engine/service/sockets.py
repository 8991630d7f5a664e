"""The services' sockets: where they are, who may use them, and one-off questions to them. All of it blocks."""

import json
import os
import socket
import struct
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tuffy_tui.engine.protocol import Json

IS_SUPPORTED = sys.platform.startswith(("linux", "darwin", "freebsd"))
_LONGEST_ADDRESS = 103  # On macOS. Linux allows 107.
_SOL_LOCAL, _LOCAL_PEERCRED = 0, 1


def address_in(folder: Path, code: str) -> Path:
    """The socket of the service that runs `code`. Linux machines often share a home, so each has its own."""
    host = socket.gethostname() if sys.platform == "linux" else ""
    return folder / f"{zlib.crc32(os.fsencode(host)):08x}-{code}.sock"


def addresses_in(folder: Path) -> list[Path]:
    """The sockets of this machine's services. There are several while older code is still in use."""
    with suppress(OSError):
        return sorted(folder.glob(address_in(folder, "*").name))
    return []


def identity_of(address: Path) -> tuple[int, int] | None:
    """A value that changes if the socket is deleted or replaced."""
    with suppress(OSError):
        status = address.stat()
        return status.st_dev, status.st_ino
    return None


@contextmanager
def short_path(address: Path) -> Iterator[str]:
    """A name for the socket that fits in a socket address. A long path goes through a temporary link to its folder."""
    if len(os.fsencode(address)) <= _LONGEST_ADDRESS:
        yield str(address)
        return
    import tempfile

    with tempfile.TemporaryDirectory(prefix="tuffy-link-", dir="/tmp") as temporary:
        (link := Path(temporary, "to")).symlink_to(address.parent)
        yield str(link / address.name)


def is_own_user(connection: socket.socket) -> bool:
    """Whether the process at the other end belongs to this user, by the kernel's word."""
    if sys.platform == "linux":
        _, user, _ = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    else:
        _, user = struct.unpack_from("II", connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERCRED, 128))
    return bool(user == os.geteuid())


def connect(address: Path, seconds: float = 5) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.settimeout(seconds)
        with short_path(address) as path:
            connection.connect(path)
        if not is_own_user(connection):
            raise PermissionError(13, "The socket belongs to another user")
    except OSError:
        connection.close()
        raise
    return connection


def ask(address: Path, op: str, seconds: float) -> Json | None:
    """Send `status`, `trim`, `retire` or `stop`, which every version takes. `None` if no service is there.

    Raises `TimeoutError` if one is there and does not answer.
    """
    try:
        with connect(address, seconds) as connection, connection.makefile("rb") as answers:
            connection.sendall(json.dumps({"id": 1, "op": op, "args": {}}).encode() + b"\n")
            return dict(json.loads(answers.readline())["done"])
    except TimeoutError:
        raise
    except (OSError, ValueError, KeyError):
        return None
