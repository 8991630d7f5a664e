"""The `write_file` and `edit_file` tools. A change is atomic, and is exactly the diff that the user was shown."""

import errno
import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

from tuffy_tui.documents.kinds import ZIP_SUFFIXES, suffix_of
from tuffy_tui.documents.reading import is_binary_document
from tuffy_tui.text.encoding import decode_file, is_binary
from tuffy_tui.tools.base import Access, Arguments, Output, ToolContext, ToolError
from tuffy_tui.tools.files.access import (
    ResolvedPath,
    changed_error,
    locate,
    not_found_error,
    not_text_error,
    os_errors_explained,
    read_bytes,
)
from tuffy_tui.tools.files.cancellable_thread import in_thread, stop_if_cancelled
from tuffy_tui.tools.files.diffs import tally, unified
from tuffy_tui.tools.files.editing import edited, rewritten
from tuffy_tui.tools.files.syntax import new_syntax_error

SYNTAX_ERROR = "It now has a syntax error:"
_INSTEAD_OF_A_DOCUMENT = "Write a text file, such as .md or .csv, or use a program that knows the format."


async def write_file(arguments: Arguments, job: ToolContext) -> Output:
    if arguments["path"].endswith("/"):
        raise ToolError("path names a folder.", "Name a file; its folders are made for it.", kind="invalid_arguments")
    target, before = await locate(arguments["path"], job), None
    if await in_thread(os.path.lexists, target.path):
        await job.permit(Access("read", str(target.path)))
        await in_thread(_refuse_a_document, target)
        before = await in_thread(read_bytes, target, job.settings.max_file_size)
    if not before and suffix_of(target.name) in ZIP_SUFFIXES:
        raise ToolError(f"Plain text would not open as {target.name}.", _INSTEAD_OF_A_DOCUMENT, kind="binary")
    after = await in_thread(rewritten, before, arguments["content"])
    if before and before != after and not await in_thread(job.has_seen, target.path, before):
        cause = f"{target.name} exists, and you have not seen all that it holds now, so nothing was written."
        raise ToolError(cause, "Read it first, or change a part with edit_file.", kind="changed")
    return await _change(target, before, after, job)


async def edit_file(arguments: Arguments, job: ToolContext) -> Output:
    target = await locate(arguments["path"], job)
    await job.permit(Access("read", str(target.path)))
    await in_thread(_refuse_a_document, target)
    if (before := await in_thread(read_bytes, target, job.settings.max_file_size)) is None:
        raise await not_found_error(target)
    if is_binary(before):
        raise not_text_error(target)
    after = await in_thread(edited, before, arguments["old"], arguments["new"], min(job.room // 2, 2000))
    return await _change(target, before, after, job)


def _refuse_a_document(target: ResolvedPath) -> None:
    """`read_file` shows a document as text, but writing text back would destroy it."""
    if is_binary_document(target.path):
        cause = f"{target.name} is a binary document, which text would destroy, so nothing was written."
        raise ToolError(cause, _INSTEAD_OF_A_DOCUMENT, kind="binary")


async def _change(target: ResolvedPath, before: bytes | None, after: bytes, job: ToolContext) -> Output:
    if after == before:
        return Output(f"{target.name} already has this content.", outcome="unchanged")
    if len(after) > (limit := job.settings.max_file_size):
        raise ToolError(f"{target.name} would be over the limit of {limit:,} bytes (max_file_size).", kind="too_large")
    diff = await in_thread(unified, target.name, before, after)
    outcome = await in_thread(tally, diff)
    await job.permit(Access("write", str(target.path), diff))
    await in_thread(_require_unchanged, target, before)
    await job.remember(target.path, before, after)
    with os_errors_explained(target, "write"):
        await in_thread(write_atomically, target.path, after)
    text = f"{'Created' if before is None else 'Changed'} {target.name}."
    if error := await in_thread(lambda: new_syntax_error(target.name, decode_file(before or b""), decode_file(after))):
        text, outcome = f"{text} {SYNTAX_ERROR} {error}", f"{outcome} · syntax error"
    return Output(text, outcome=outcome, diff=diff)


def _require_unchanged(target: ResolvedPath, before: bytes | None) -> None:
    try:
        now = read_bytes(target, len(before or b""))
    except ToolError as error:
        raise (error if error.kind == "failed" else changed_error(target)) from error
    if now != before:
        raise changed_error(target)


def write_atomically(path: Path, data: bytes, mode: int = 0) -> None:
    """Replace a file's bytes, keeping its mode, owner, links and attributes. `mode` is for a new file. Blocks.

    If a replacement file could not keep all of those, the old one is written in place.
    """
    target = Path(os.path.realpath(path))
    status = target.stat() if target.exists() else None
    # A rename needs only the folder's permission, and so would replace a read-only file.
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
        if status and _metadata(temporary) != _metadata(target):
            _write_in_place(target, data, status.st_size)
        else:
            temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _write_in_place(path: Path, data: bytes, size: int) -> None:
    """Overwrite a file, growing it first so that a full disk stops the write before any old byte is lost."""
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


def _metadata(path: Path) -> object:
    """The metadata that a rename would lose, ACLs included. Outside Linux it is unreadable, so no two files match."""
    if sys.platform != "linux":
        return path
    status, attributes = path.stat(), {}
    with suppress(OSError):
        attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return status.st_nlink, status.st_uid, status.st_gid, attributes
