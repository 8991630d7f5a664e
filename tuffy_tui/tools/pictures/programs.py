"""Running a program that writes a picture to its stdout."""

import asyncio
import os
import shutil
from collections.abc import Sequence
from typing import NamedTuple

from tuffy_tui.core.children import child_process, module_command
from tuffy_tui.text.formatting import one_line
from tuffy_tui.tools.pictures.limits import LARGEST_FILE

_MOST_ERROR_BYTES = 20_000


class ProgramResult(NamedTuple):
    """A finished program's output. `problem` is empty on success. `output` is cut a little past `LARGEST_FILE`."""

    output: bytes = b""
    problem: str = ""
    errors: str = ""


def own_child(*arguments: object) -> list[str]:
    return module_command(f"{__package__}.child", *arguments)


def powershell(script: str) -> list[str]:
    """A command that runs the script and prints its `$picture` in base64, since PowerShell would recode raw bytes."""
    script = (
        f"Add-Type -AssemblyName System.Windows.Forms, System.Drawing; {script}; if ($picture) {{"
        " $bytes = New-Object IO.MemoryStream; $picture.Save($bytes, [Drawing.Imaging.ImageFormat]::Png);"
        " [Console]::Out.Write([Convert]::ToBase64String($bytes.ToArray())) }"
    )
    return ["powershell.exe", "-NoProfile", "-NonInteractive", "-STA", "-Command", script]


def is_windows() -> bool:
    """True on Windows and under WSL, which can reach Windows' clipboard, screen and drives."""
    return os.name == "nt" or "WSL_DISTRO_NAME" in os.environ


async def installed(commands: Sequence[list[str]]) -> list[list[str]]:
    return await asyncio.to_thread(lambda: [command for command in commands if shutil.which(command[0])])


async def run(command: Sequence[str], seconds: float, stdin_data: bytes = b"") -> ProgramResult:
    try:
        async with child_process(command) as child:
            return await _communicate(child, seconds, stdin_data)
    except OSError as error:
        return ProgramResult(problem=f"it could not start: {error.strerror}")


async def _communicate(child: asyncio.subprocess.Process, seconds: float, stdin_data: bytes) -> ProgramResult:
    assert child.stdin
    child.stdin.write(stdin_data)
    child.stdin.close()
    reading_errors = asyncio.create_task(_read(child.stderr, _MOST_ERROR_BYTES))
    try:
        async with asyncio.timeout(seconds):
            if len(output := await _read(child.stdout, LARGEST_FILE)) > LARGEST_FILE:
                return ProgramResult(output)
            errors, status = (await reading_errors).decode(errors="replace").strip(), await child.wait()
    except TimeoutError:
        return ProgramResult(problem=f"it took over {seconds:g} seconds")
    finally:
        reading_errors.cancel()
        await asyncio.wait([reading_errors])
    problem = one_line(errors.rpartition("\n")[2], 160).rstrip(".") or f"it ended with status {status}"
    return ProgramResult(output, problem if status else "", errors)


async def _read(stream: asyncio.StreamReader | None, most: int) -> bytes:
    data = bytearray()
    while stream and len(data) <= most and (piece := await stream.read(2**20)):
        data += piece
    return bytes(data)
