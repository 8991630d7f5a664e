"""Keeping a process that types at random inside one folder, with one server. It cannot be undone."""

import os
import shutil
import socket
import sys
import tempfile
from pathlib import Path

from tests.support.server import sealed_off

HARMLESS = ("echo hello", "ls", "cat notes.md", "sleep 0.3", "seq 3000", "false", "sleep 600 & echo started")
_PROGRAMS = ("sh", "bash", "ls", "cat", "sleep", "seq")
_DEVICES = ("sounddevice", "cv2", "mss")
_OWN_CHILDREN = ("tuffy_tui.engine.child.main", "tuffy_tui.tools.", "tuffy_tui.providers.", "tuffy_tui.agent.importer")
_INHERITED = ("PYTHONPATH", "LD_LIBRARY_PATH", "LANG", "SYSTEMROOT")
_WRITING = os.O_WRONLY | os.O_RDWR


def move_into(root: Path, server_url: str):
    """An environment with no desktop, editor, keys or hub, and only a few programs."""
    for name in ("home", "work", "user", "bin", "tmp"):
        (root / name).mkdir()
    for program in filter(None, map(shutil.which, _PROGRAMS)):
        (root / "bin" / Path(program).name).symlink_to(program)
    kept = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    places = {"TUFFY_HOME": "home", "HOME": "user", "PATH": "bin", "TMPDIR": "tmp", "OLLAMA_MODELS": "user/ollama"}
    os.environ.clear()
    os.environ.update(kept | sealed_off() | {name: str(root / place) for name, place in places.items()})
    os.environ.update(HF_HUB_OFFLINE="1", HF_ENDPOINT=server_url, GOMP_SPINCOUNT="1000")
    tempfile.tempdir = None
    os.chdir(root / "work")


def seal(root: Path, address: tuple[str, int]):
    """Whatever else is tried fails as it would on a locked-down machine, which the app has to take calmly too."""

    def look_up(host, *_):
        if host not in (address[0], address[0].encode()):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    def connect(_, target):
        if target != address:
            raise ConnectionRefusedError(111, "Connection refused")

    def change(path, *_):
        if isinstance(path, int):
            return
        path = Path(os.path.abspath(os.fsdecode(path)))  # noqa: PTH100 - A model's link must not be followed.
        if not (path.is_relative_to(root) or "__pycache__" in path.parts or str(path) == os.devnull or path.is_dir()):
            raise PermissionError(13, "Permission denied", str(path))

    def start(program, arguments, *_):
        words = [str(word) for word in arguments]
        is_own = "-m" in words[:4] and words[words.index("-m") + 1].startswith(_OWN_CHILDREN)
        if str(program) != sys.executable or not (is_own or words[-1] in HARMLESS):
            raise PermissionError(13, "Permission denied", str(program))

    guards = {
        "socket.getaddrinfo": look_up,
        "socket.connect": connect,
        "subprocess.Popen": start,
        "open": lambda path, _, flags: flags & _WRITING and change(path),
        "os.rename": lambda _, target, *__: change(target),
        "os.mkdir": change,
        "os.remove": change,
    }
    sys.modules.update(dict.fromkeys(_DEVICES))
    sys.addaudithook(lambda event, arguments: event in guards and guards[event](*arguments))
