"""The clipboard and the browser, where the machine has them. These functions block."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from urllib.parse import urlsplit

_SECONDS_TO_COPY = 3


def _is_remote() -> bool:
    return "SSH_CONNECTION" in os.environ or "SSH_TTY" in os.environ


def _clipboard_commands() -> Iterator[list[str]]:
    if sys.platform == "darwin" and not _is_remote():
        yield ["pbcopy"]
    if os.environ.get("WAYLAND_DISPLAY"):
        yield ["wl-copy"]
    if os.environ.get("DISPLAY"):
        yield ["xclip", "-selection", "clipboard"]
        yield ["xsel", "--clipboard", "--input"]


def _pipe(command: list[str], text: str) -> bool:
    try:
        quiet = subprocess.DEVNULL
        data = text.encode(errors="replace")
        subprocess.run(command, input=data, stdout=quiet, stderr=quiet, timeout=_SECONDS_TO_COPY, check=True)
    except (OSError, subprocess.SubprocessError):
        return False
    return True


def copy(text: str, what: str) -> str:
    """Copy by tmux and the clipboard programs. Returns a line for the user, since OSC 52 is never confirmed."""
    in_tmux = bool(os.environ.get("TMUX")) and _pipe(["tmux", "load-buffer", "-w", "-"], text)
    if any(_pipe(command, text) for command in _clipboard_commands()):
        return f"Copied {what}."
    if in_tmux:
        return f"Copied {what} to tmux."
    return f"Offered {what} to the terminal's clipboard. If nothing pastes, hold Shift and select it."


def open_link(url: str) -> bool:
    has_display = sys.platform == "darwin" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    opener = shutil.which("open" if sys.platform == "darwin" else "xdg-open")
    try:
        # Not `webbrowser`, which may start a text browser on the app's own terminal.
        if not (opener and has_display) or _is_remote() or urlsplit(url).scheme not in ("http", "https", "mailto"):
            return False
        quiet = subprocess.DEVNULL
        subprocess.Popen([opener, url], stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
    except (OSError, ValueError):
        return False
    return True
