"""Capturing a picture from the camera or the screen: through a pipe, unless the program can only write a file."""

import asyncio
import os
import re
import shutil
import sys
from base64 import b64decode
from contextlib import suppress
from pathlib import Path

from tuffy_tui.core.paths import Paths
from tuffy_tui.store import owners
from tuffy_tui.tools.base import ToolError
from tuffy_tui.tools.pictures import programs

_SECONDS = 20
_FILE = "<file>"
_FRAMES_TO_ADJUST = 10  # A camera's first frames are dark.
_WHOLE_SCREEN = (
    "$area = [Windows.Forms.SystemInformation]::VirtualScreen;"
    " $picture = New-Object Drawing.Bitmap $area.Width, $area.Height;"
    " [Drawing.Graphics]::FromImage($picture).CopyFromScreen($area.Location, [Drawing.Point]::Empty, $area.Size)"
)
_GIVE_UP = "Tell the user, and do not try again."


async def ways_to_capture(source: str, camera: str) -> list[list[str]]:
    """The installed commands that can capture the source. Raises if there are none, to spare a needless approval."""
    known = await _camera_commands(camera) if source == "camera" else _screen_commands()
    if not known:
        raise ToolError(f"This machine has no {source} that can be reached.", _GIVE_UP, "unavailable")
    if not (usable := await programs.installed(known)):
        needed = " or ".join(command[0] for command in known)
        raise ToolError(f"Capturing the {source} needs {needed}, which is not installed.", _GIVE_UP, "unavailable")
    return usable


async def capture(source: str, commands: list[list[str]], paths: Paths) -> bytes:
    problems = []
    for command in commands:
        finished = await (_through_a_file(command, paths) if _FILE in command else programs.run(command, _SECONDS))
        if finished.output and not finished.problem:
            return b64decode(finished.output) if command[0] == "powershell.exe" else finished.output
        problems.append(f"{Path(command[0]).name}: {finished.problem or 'it gave no picture'}")
    remedy = f"The terminal may lack the system's permission to use it. {_GIVE_UP}"
    raise ToolError(f"The {source} could not be captured ({'; '.join(problems)}).", remedy)


def delete_leftovers(paths: Paths) -> None:
    """Delete the temporary captures of processes that died while capturing. Blocks."""
    for folder in _captures(paths).glob("*"):
        if not owners.is_alive(folder.name.rpartition("-")[0].replace("_", ":")):
            shutil.rmtree(folder, ignore_errors=True)


def _captures(paths: Paths) -> Path:
    return paths.cache / "captures"


def _screen_commands() -> list[list[str]]:
    if sys.platform == "darwin":
        return [["screencapture", "-x", "-t", "png", _FILE]]
    if programs.is_windows():
        return [programs.own_child("screen") if os.name == "nt" else programs.powershell(_WHOLE_SCREEN)]
    if os.environ.get("WAYLAND_DISPLAY"):  # XWayland would give a black screen.
        return [["grim", "-"], ["spectacle", "-b", "-n", "-f", "-o", _FILE], ["gnome-screenshot", "-f", _FILE]]
    return [programs.own_child("screen")] if os.environ.get("DISPLAY") else []


async def _camera_commands(camera: str) -> list[list[str]]:
    def ffmpeg(*source: str) -> list[str]:
        frame = ["-vf", f"trim=start_frame={_FRAMES_TO_ADJUST}", "-frames:v", "1", "-f", "image2pipe", "-c:v", "png"]
        return ["ffmpeg", "-nostdin", "-loglevel", "error", "-f", *source, *frame, "-"]

    if sys.platform == "darwin":
        imagesnap = ["imagesnap", "-q", "-w", "1", *(["-d", camera] if camera else []), _FILE]
        return [ffmpeg("avfoundation", "-framerate", "30", "-i", f"{camera or 'default'}:none"), imagesnap]
    if os.name == "nt":
        listed = await programs.run(["ffmpeg", "-list_devices", "true", "-f", "dshow", "-i", "none"], _SECONDS)
        names = re.findall(r'"([^"]+)" \(video\)', listed.errors)
        return [ffmpeg("dshow", "-i", f"video={camera or next(iter(names), '')}")]
    devices = [camera] if camera else await asyncio.to_thread(lambda: sorted(map(str, Path("/dev").glob("video*"))))
    if not devices:
        return []
    fswebcam = ["fswebcam", "-q", "-d", devices[0], "-r", "1280x720", "-S", str(_FRAMES_TO_ADJUST), "--no-banner", "-"]
    return [ffmpeg("v4l2", "-i", devices[0]), fswebcam]


async def _through_a_file(command: list[str], paths: Paths) -> programs.ProgramResult:
    owner = await asyncio.to_thread(owners.this_process)
    folder = _captures(paths) / f"{owner.replace(':', '_')}-{os.urandom(4).hex()}"
    file = folder / "capture.png"

    def clear() -> None:
        shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            folder.parent.rmdir()

    try:
        await asyncio.to_thread(folder.mkdir, mode=0o700, parents=True)
        finished = await programs.run([str(file) if each == _FILE else each for each in command], _SECONDS)
        return finished if finished.problem else programs.ProgramResult(await asyncio.to_thread(file.read_bytes))
    except OSError as error:
        return programs.ProgramResult(problem=f"it left no file: {error.strerror}")
    finally:
        await asyncio.shield(asyncio.to_thread(clear))
