"""Reading a text file, PDF or picture as an attachment."""

import asyncio
import os
import stat
from contextlib import aclosing, suppress
from pathlib import Path

from tuffy_tui.core.attachments import Attachment
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.paths import shown_path
from tuffy_tui.core.secret_files import is_secret
from tuffy_tui.text.encoding import decode_file, is_binary
from tuffy_tui.text.formatting import counted, encodable, one_line, short_size
from tuffy_tui.tools.attaching.child import rows_from
from tuffy_tui.tools.attaching.dropped_paths import possible_paths
from tuffy_tui.tools.pictures.limits import LARGEST_FILE
from tuffy_tui.tools.pictures.preparing import Prepared, has_picture_name, prepare, starts_like_a_picture, too_large

LARGEST_TEXT, LARGEST_PDF = 2_000_000, 100_000_000
_SECONDS_FOR_A_PDF = 120.0
_DOCUMENTS = (".doc", ".docx", ".odt", ".xls", ".xlsx", ".ods", ".ppt", ".pptx", ".epub", ".pages")
_FEWER_PAGES = "Save the pages that you need as a file of their own."
_NO_TEXT = "[This page has no text. It may be a picture.]"


def resolve_path(written: str, folder: Path) -> Path:
    return folder / os.path.expanduser(written)  # noqa: PTH111 - Path's own raises for an unknown user.


def is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 - Path's own raises for a name that is too long or forbidden.


def is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112


def may_hold_secrets(path: Path) -> bool:
    return is_secret(path) or is_secret(Path(os.path.realpath(path)))


def file_named(written: str, folder: Path, *, only_inside: bool) -> str | None:
    """The file that a word names, with or without trailing punctuation. `None` if there is none."""
    for name in (written, written.rstrip(".,;:!?)]'\"")):
        if is_file(path := resolve_path(name, folder)):
            is_inside = Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))
            return name if is_inside or not only_inside else None
    return None


async def read(written: str, folder: Path) -> Attachment:
    path = resolve_path(written, folder)
    name = shown_path(Path(os.path.normpath(path)), str(folder))
    text = await asyncio.to_thread(_read_text, path, name)
    text = await _read_pdf(path, name) if text is None else text
    return Attachment("file", name, encodable(text.removesuffix("\n")))


def is_a_picture(path: Path) -> bool:
    """Whether the file's name, or failing that its first bytes, is a picture's. Blocks."""
    with suppress(UsageError):
        return has_picture_name(path.name) or starts_like_a_picture(_start_of(path, "", 32)[0])
    return False


async def read_picture(written: str, folder: Path, max_side: int) -> tuple[str, Prepared]:
    """Return the picture's display name and the picture, prepared for a model."""
    path = resolve_path(written, folder)
    name = shown_path(Path(os.path.normpath(path)), str(folder))
    if (await asyncio.to_thread(_start_of, path, name, 0))[1] > LARGEST_FILE:
        raise too_large(name)
    data, _ = await asyncio.to_thread(_start_of, path, name, LARGEST_FILE + 1)
    return name, await prepare(data, name, max_side)


def existing_paths(text: str, folder: Path) -> list[str]:
    """The paths in a command's argument or a drag-and-drop, or none unless all of them exist. Blocks."""
    return next(
        (paths for paths in possible_paths(text) if all(is_file(resolve_path(each, folder)) for each in paths)), []
    )


def _start_of(path: Path, name: str, most: int) -> tuple[bytes, int]:
    """The first `most` bytes of a regular file, and the whole file's size."""
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise UsageError(f"{name} is a folder.", "Attach the files in it one by one.")
        if not stat.S_ISREG(status.st_mode):  # Reading a pipe or a device may never end.
            raise UsageError(f"{name} is not an ordinary file.", "Use !command to attach what a program prints.")
        with path.open("rb") as file:
            return file.read(most), status.st_size
    except (FileNotFoundError, NotADirectoryError, ValueError) as error:
        raise UsageError(f"There is no file {name}.", "Type @ to pick one.") from error
    except OSError as error:
        raise UsageError(f"{name} cannot be read: {error.strerror}.", "Check its permissions.") from error


def _read_text(path: Path, name: str) -> str | None:
    """A text file's contents, or `None` for a PDF."""
    data, size = _start_of(path, name, LARGEST_TEXT + 1)
    if data.startswith(b"%PDF-") or (path.suffix.lower() == ".pdf" and b"%PDF-" in data[:1024]):
        if size > LARGEST_PDF:
            cause = f"{name} is {short_size(size)}, and a PDF can be {short_size(LARGEST_PDF)} at most."
            raise UsageError(cause, _FEWER_PAGES)
        return None
    if is_binary(data):
        is_a_document = path.suffix.lower() in _DOCUMENTS
        remedy = "Save it as text or PDF." if is_a_document else "Text, PDF and pictures can be attached."
        raise UsageError(f"{name} is a binary file.", remedy)
    if len(data) > LARGEST_TEXT:
        raise _too_much_text(name, "Attach a part of it, with !head, !tail or !grep.")
    if not (text := decode_file(data).replace("\0", "␀")).strip():
        raise UsageError(f"{name} is empty.", "If it is open in an editor, save it first.")
    return text


async def _read_pdf(path: Path, name: str) -> str:
    pages: list[str] = []
    size = 0
    async with aclosing(rows_from("pdf", path, _SECONDS_FOR_A_PDF)) as rows:
        async for kind, *values in rows:
            if kind == "end":
                break
            if kind == "encrypted":
                raise UsageError(f"{name} is encrypted.", "Open it with its password, and save a copy without one.")
            if kind == "damaged":
                cause = f"{name} cannot be read as a PDF: {one_line(values[0], 80).rstrip('.')}."
                raise UsageError(cause, "Download or export it again.")
            pages.append(values[0].replace("\0", "").strip())
            if (size := size + len(pages[-1])) > LARGEST_TEXT:
                raise _too_much_text(name, _FEWER_PAGES)
        else:
            cause = f"Reading {name} was given up after {counted(len(pages), 'page')}."
            raise UsageError(cause, f"A PDF gets {_SECONDS_FOR_A_PDF:g} seconds. {_FEWER_PAGES}")
    if not any(pages):
        raise UsageError(f"{name} has no text in it: it looks like a scan.", "Run it through an OCR program first.")
    return "\n\n".join(f"[Page {number}]\n{text or _NO_TEXT}" for number, text in enumerate(pages, 1))


def _too_much_text(name: str, remedy: str) -> UsageError:
    return UsageError(f"{name} has more than the {short_size(LARGEST_TEXT)} of text that can be attached.", remedy)


def pages_without_text(attachment: Attachment) -> int:
    return attachment.text.count(_NO_TEXT) if attachment.text.startswith("[Page 1]\n") else 0
