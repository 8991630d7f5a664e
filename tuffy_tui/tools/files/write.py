"""Changing a file: wholly or not at all, and only as the user was shown."""

import errno
import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

from tuffy_tui.text.encoding import decode_file, is_binary
from tuffy_tui.tools.base import Access, Arguments, Job, Output, ToolError
from tuffy_tui.tools.files.access import Place, changed, contents, explained, locate, missing, not_text
from tuffy_tui.tools.files.diffs import tally, unified
from tuffy_tui.tools.files.editing import edited, rewritten
from tuffy_tui.tools.files.syntax import new_syntax_error
from tuffy_tui.tools.files.threads import in_thread, stop_if_cancelled

SYNTAX_ERROR = "It now has a syntax error:"


async def write_file(arguments: Arguments, job: Job) -> Output:
    if arguments["path"].endswith("/"):
        raise ToolError("path names a folder.", "Name a file; its folders are made for it.", kind="invalid_arguments")
    place, before = await locate(arguments["path"], job), None
    if await in_thread(os.path.lexists, place.path):
        await job.permit(Access("read", str(place.path)))
        before = await in_thread(contents, place, job.settings.max_file_size)
    after = await in_thread(rewritten, before, arguments["content"])
    if before and before != after and not await in_thread(job.has_seen, place.path, before):
        cause = f"{place.name} exists, and you have not seen all that it holds now, so nothing was written."
        raise ToolError(cause, "Read it first, or change a part with edit_file.", kind="changed")
    return await _change(place, before, after, job)


async def edit_file(arguments: Arguments, job: Job) -> Output:
    place = await locate(arguments["path"], job)
    await job.permit(Access("read", str(place.path)))
    if (before := await in_thread(contents, place, job.settings.max_file_size)) is None:
        raise await missing(place)
    if is_binary(before):
        raise not_text(place)
    after = await in_thread(edited, before, arguments["old"], arguments["new"], min(job.room // 2, 2000))
    return await _change(place, before, after, job)


async def _change(place: Place, before: bytes | None, after: bytes, job: Job) -> Output:
    if after == before:
        return Output(f"{place.name} already has this content.", outcome="unchanged")
    if len(after) > (limit := job.settings.max_file_size):
        raise ToolError(f"{place.name} would be over the limit of {limit:,} bytes (max_file_size).", kind="too_large")
    diff = await in_thread(unified, place.name, before, after)
    outcome = await in_thread(tally, diff)
    await job.permit(Access("write", str(place.path), diff))
    await in_thread(_check_as_it_was, place, before)
    await job.remember(place.path, before, after)
    with explained(place, "write"):
        await in_thread(write_atomically, place.path, after)
    text = f"{'Created' if before is None else 'Changed'} {place.name}."
    if error := await in_thread(lambda: new_syntax_error(place.name, decode_file(before or b""), decode_file(after))):
        text, outcome = f"{text} {SYNTAX_ERROR} {error}", f"{outcome} · syntax error"
    return Output(text, outcome=outcome, diff=diff)


def _check_as_it_was(place: Place, before: bytes | None) -> None:
    try:
        now = contents(place, len(before or b""))
    except ToolError as error:
        raise (error if error.kind == "failed" else changed(place)) from error
    if now != before:
        raise changed(place)


def write_atomically(path: Path, data: bytes, mode: int = 0) -> None:
    """This blocks. The mode, owner, links and attributes stay. `mode` is for a file that does not exist.

    Where a new file could not have them all, the old one is written in place.
    """
    target = Path(os.path.realpath(path))
    status = target.stat() if target.exists() else None
    # A rename asks only the folder's leave, and so would replace a read-only file.
    if status and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".tuffy-{os.urandom(4).hex()}")
    try:
        first_mode = 0o600 if status or mode else 0o666
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, first_mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if status and sys.platform != "win32":
            with suppress(OSError):
                os.chown(temporary, status.st_uid, status.st_gid)
        if status or mode:
            temporary.chmod(stat.S_IMODE(status.st_mode) if status else mode)
        stop_if_cancelled()
        if status and _identity(temporary) != _identity(target):
            _write_in_place(target, data, status.st_size)
        else:
            temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _write_in_place(path: Path, data: bytes, size: int) -> None:
    """The file grows first, so that a full disk stops the write before any old byte is gone."""
    try:
        with path.open("ab") as file:
            file.write(data[size:])
    except OSError:
        os.truncate(path, size)
        raise
    with path.open("r+b") as file:
        file.write(data)
        file.truncate()
        os.fsync(file.fileno())


def _identity(path: Path) -> object:
    """What a rename would lose. Linux keeps ACLs among the extended attributes, and elsewhere Python sees neither."""
    if sys.platform != "linux":
        return path
    status, attributes = path.stat(), {}
    with suppress(OSError):
        attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return status.st_nlink, status.st_uid, status.st_gid, attributes
