"""The picture on the clipboard, or the files that were copied to it."""

import os
import re
import sys
from base64 import b64decode
from contextlib import suppress

from tuffy_tui.core.errors import UsageError
from tuffy_tui.tools.pictures import programs

_SECONDS = 10
_FILES = "text/uri-list"
_WANTED = ("image/png", "image/jpeg", "image/webp", "image/gif", "image/tiff", "image/bmp", _FILES)
_BY_PATH = "Save the picture, and use /image PATH."


def _is_remote() -> bool:
    return "SSH_CONNECTION" in os.environ or "SSH_TTY" in os.environ


def readers() -> list[list[str]]:
    """The commands that could read the clipboard. Over SSH, only a forwarded display reaches the user's own."""
    found = []
    if programs.is_windows() and not _is_remote():
        found.append(programs.powershell("$picture = [Windows.Forms.Clipboard]::GetImage()"))
    if sys.platform == "darwin" and not _is_remote():
        found.append(["osascript", "-e"])
    if os.environ.get("WAYLAND_DISPLAY"):
        found.append(["wl-paste", "--no-newline"])
    if os.environ.get("DISPLAY"):
        found.append(["xclip", "-selection", "clipboard", "-o"])
    return found


async def copied() -> bytes | str:
    """A picture's bytes, or paths with one on each line. Raises `UsageError` if there is neither."""
    if not (known := readers()):
        where = "Over SSH" if _is_remote() else "With no desktop"
        raise UsageError(f"{where}, the clipboard is out of reach.", _BY_PATH)
    if not (usable := await programs.installed(known)):
        packages = " or ".join({"wl-paste": "wl-clipboard"}.get(command[0], command[0]) for command in known)
        raise UsageError("No program for reading the clipboard was found.", f"Install {packages}. Or: {_BY_PATH}")
    for command in usable:
        read = {"powershell.exe": _on_windows, "osascript": _on_macos}.get(command[0], _on_linux)
        if found := await read(command):
            return found
    raise UsageError("There is no picture on the clipboard.", "Copy one, or use /image PATH.")


async def _output(*command: str) -> bytes:
    finished = await programs.run(command, _SECONDS)
    return b"" if finished.problem else finished.output


async def _on_linux(command: list[str]) -> bytes | str:
    listing = ["--list-types"] if command[0] == "wl-paste" else ["-t", "TARGETS"]
    offered = (await _output(*command, *listing)).decode(errors="replace").split()
    if not (kind := next((each for each in _WANTED if each in offered), None)):
        return b""
    data = await _output(*command, "-t", kind)
    return "\n".join(re.findall(r"(?m)^file:[^\r\n]+", os.fsdecode(data))) if kind == _FILES else data


async def _on_macos(command: list[str]) -> bytes | str:
    """Files are checked first, because a file copied in the Finder also offers its icon as a picture."""
    if b"furl" in await _output(*command, "clipboard info"):
        return os.fsdecode(await _output(*command, "POSIX path of (the clipboard as «class furl»)")).strip()
    in_hex = re.search(rb"PNGf((?:[0-9A-F]{2})++)", await _output(*command, "the clipboard as «class PNGf»"))
    return bytes.fromhex(in_hex[1].decode()) if in_hex else b""


async def _on_windows(command: list[str]) -> bytes:
    with suppress(ValueError):
        return b64decode(await _output(*command))
    return b""
