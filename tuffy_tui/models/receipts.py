"""Records what Tuffy has put into its models folder, so that it never removes anything else."""

import json
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.paths import Paths, abbreviated, write_whole
from tuffy_tui.models.header import parts_of

_WANTED = ".wanted"


class Receipt(NamedTuple):
    """Where a model came from, and the names of its parts and projector, which are all in one folder."""

    source: str
    files: Sequence[str]


class Unfinished(NamedTuple):
    """A download that has stopped. Asking for `wanted` again resumes it."""

    wanted: str
    size: int
    folder: Path


def write_receipt(model: Path, receipt: Receipt) -> None:
    write_whole(_receipt_path(model), json.dumps(receipt._asdict()).encode(), 0o644)


def receipt_of(model: Path) -> Receipt | None:
    return _read(_receipt_path(model))


def removable(paths: Paths, model: Path) -> list[Path]:
    """The files that removing it would delete: none for a model that Tuffy did not put there."""
    if ".." in model.parts or not model.is_relative_to(paths.models):
        return []
    if model.is_symlink():
        return [part for part in parts_of(model) if part.is_symlink()]
    if not (receipt := receipt_of(model)):
        return []
    others = (_read(each) for each in model.parent.glob(".*.receipt") if each != _receipt_path(model))
    shared = {name for other in others if other for name in other.files}
    return [model.with_name(name) for name in receipt.files if name not in shared]


def remove(paths: Paths, model: Path, name: str) -> None:
    """Delete a model's files. Of a link, only the link is deleted."""
    try:
        for file in (*removable(paths, model), _receipt_path(model)):
            file.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"{name} cannot be removed: {error.strerror}.", "Check its permissions.") from error
    if model.parent != paths.models:
        with suppress(OSError):
            model.parent.rmdir()


def staging_root(paths: Paths) -> Path:
    return paths.models / ".partial"


def mark_resumable(folder: Path, wanted: str) -> None:
    (folder / _WANTED).write_text(wanted, "utf-8", "replace")


def downloaded_bytes(folder: Path) -> int:
    """How much a download has got that is worth resuming. A conversion's config.json is fetched each time."""
    files = (file for file in folder.rglob("*") if file.name not in (_WANTED, "config.json") and file.is_file())
    return sum(file.stat().st_size for file in files)


def tidy_staging(folder: Path) -> None:
    """Delete a download's lock file unless another process holds it, and the staging root if that is then empty."""
    from filelock import FileLock

    with suppress(OSError):
        with FileLock(lock := Path(f"{folder}.lock"), blocking=False):
            lock.unlink()
        folder.parent.rmdir()


def unfinished(paths: Paths) -> list[Unfinished]:
    found = []
    for note in sorted(staging_root(paths).glob(f"*/{_WANTED}")):
        with suppress(OSError):
            if size := downloaded_bytes(note.parent):
                found.append(Unfinished(note.read_text("utf-8", "replace"), size, note.parent))
    return found


def discard(download: Unfinished) -> None:
    from filelock import FileLock, Timeout

    try:
        with FileLock(f"{download.folder}.lock", blocking=False):
            shutil.rmtree(download.folder)
    except Timeout as error:
        raise UsageError(f"{download.wanted} is being downloaded.", "Stop that first.") from error
    except OSError as error:
        cause = f"{abbreviated(download.folder)} cannot be removed: {error.strerror}."
        raise UsageError(cause, "Check its permissions.") from error
    tidy_staging(download.folder)


def _receipt_path(model: Path) -> Path:
    return model.with_name(f".{model.name}.receipt")


def _read(path: Path) -> Receipt | None:
    with suppress(OSError, ValueError, TypeError):
        receipt = Receipt(**json.loads(path.read_bytes()))
        if all(Path(name).name == name and name.lower().endswith(".gguf") for name in receipt.files):
            return receipt
    return None
