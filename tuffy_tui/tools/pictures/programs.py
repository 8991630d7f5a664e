"""Running a program for the picture that it writes."""

import asyncio
import os
import shutil
from collections.abc import Sequence
from typing import NamedTuple

from tuffy_tui.text.formatting import one_line
from tuffy_tui.tools.children import child_process, module_command
from tuffy_tui.tools.pictures.limits import LARGEST_FILE

_KEPT_OF_COMPLAINTS = 20_000


class Ran(NamedTuple):
    """`problem` is empty if the program ended well. `output` stops a little past `LARGEST_FILE`."""

    output: bytes = b""
    problem: str = ""
    complaints: str = ""


def own_child(*arguments: object) -> list[str]:
    return module_command(f"{__package__}.child", *arguments)


def powershell(script: str) -> list[str]:
    """It prints `$picture` in base64, since PowerShell would recode bytes."""
    script = (
        f"Add-Type -AssemblyName System.Windows.Forms, System.Drawing; {script}; if ($picture) {{"
        " $bytes = New-Object IO.MemoryStream; $picture.Save($bytes, [Drawing.Imaging.ImageFormat]::Png);"
        " [Console]::Out.Write([Convert]::ToBase64String($bytes.ToArray())) }"
    )
    return ["powershell.exe", "-NoProfile", "-NonInteractive", "-STA", "-Command", script]


def is_windows() -> bool:
    """Or Linux inside it, which reaches its clipboard, its screen and its drives."""
    return os.name == "nt" or "WSL_DISTRO_NAME" in os.environ


async def installed(commands: Sequence[list[str]]) -> list[list[str]]:
    return await asyncio.to_thread(lambda: [command for command in commands if shutil.which(command[0])])


async def run(command: Sequence[str], seconds: float, given: bytes = b"") -> Ran:
    try:
        async with child_process(command) as child:
            return await _communicate(child, seconds, given)
    except OSError as error:
        return Ran(problem=f"it could not start: {error.strerror}")


async def _communicate(child: asyncio.subprocess.Process, seconds: float, given: bytes) -> Ran:
    assert child.stdin
    child.stdin.write(given)
    child.stdin.close()
    complaining = asyncio.create_task(_read(child.stderr, _KEPT_OF_COMPLAINTS))
    try:
        async with asyncio.timeout(seconds):
            if len(output := await _read(child.stdout, LARGEST_FILE)) > LARGEST_FILE:
                return Ran(output)
            complaints, status = (await complaining).decode(errors="replace").strip(), await child.wait()
    except TimeoutError:
        return Ran(problem=f"it took over {seconds:g} seconds")
    finally:
        complaining.cancel()
        await asyncio.wait([complaining])
    problem = one_line(complaints.rpartition("\n")[2], 160).rstrip(".") or f"it ended with status {status}"
    return Ran(output, problem if status else "", complaints)


async def _read(stream: asyncio.StreamReader | None, most: int) -> bytes:
    data = bytearray()
    while stream and len(data) <= most and (piece := await stream.read(2**20)):
        data += piece
    return bytes(data)
