"""Parsing paths as people type them, and as terminals paste them when files are dropped."""

import os
import re
import shlex
from contextlib import suppress
from urllib.parse import unquote

_LONGEST = 20_000
_DRIVE = re.compile(r"/?([A-Za-z]):[\\/](.*)")
_INSIDE_WSL = re.compile(r"[\\/]{2}wsl(?:\$|\.localhost)[\\/][^\\/]+(.*)")
_FOR_WINDOWS = re.compile(r"""(?:\A|["' \n])(?:[A-Za-z]:\\|\\\\[\w.$-]+\\)""")
_WINDOWS_WORD = re.compile(r""""([^"]+)"|'((?:[^']|'')+)'|([^ \n]+)""")
_STARTS_AS_DROPPED = re.compile(r"""(?:& )?["']?(?:/|~/|file:/|[A-Za-z]:[\\/]|\\\\)""")


def looks_dropped(text: str) -> bool:
    """Whether the text could be a dropped file. Terminals always paste an absolute path."""
    return len(text) < _LONGEST and bool(_STARTS_AS_DROPPED.match(text.strip()))


def possible_paths(text: str) -> list[list[str]]:
    """Each way to read the text as a list of paths, the most literal first."""
    text = text.strip().removeprefix("& ")  # PowerShell's way to drop one.
    found = [[line.strip() for line in text.split("\n") if line.strip()]]
    if os.name == "nt" or _FOR_WINDOWS.search(text):
        found.append([a or b.replace("''", "'") or c for a, b, c in _WINDOWS_WORD.findall(text)])
    else:
        with suppress(ValueError):
            found.append(shlex.split(text[:_LONGEST]))
    return [[_native(path) for path in paths] for paths in found if paths]


def _native(path: str) -> str:
    if address := re.fullmatch(r"file:(?://([^/]*))?(/.*)", path):
        is_shared = address[1] and address[1].startswith("wsl")
        path = (f"//{address[1]}" if is_shared else "") + unquote(address[2], errors="surrogateescape")
    if (drive := _DRIVE.fullmatch(path)) and os.name == "nt":
        return path.lstrip("/")
    if "WSL_DISTRO_NAME" in os.environ and os.name != "nt":
        if drive:
            return f"/mnt/{drive[1].lower()}/{drive[2]}".replace("\\", "/")
        if inside := _INSIDE_WSL.fullmatch(path):
            return inside[1].replace("\\", "/")
    return path
