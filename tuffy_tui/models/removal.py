"""Removes a model by its name, for both the app and the command line."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tuffy_tui.config.settings import Settings
from tuffy_tui.config.writing import set_values
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.paths import Paths, abbreviated
from tuffy_tui.models import receipts
from tuffy_tui.models.catalog import entry_for
from tuffy_tui.models.library import Library
from tuffy_tui.models.options import save_options
from tuffy_tui.text.formatting import short_size


class Removal(NamedTuple):
    """A removal to confirm. `question` says what would happen, and `carry_out` does it and returns a report."""

    question: str
    carry_out: Callable[[], str]


def plan_removal(paths: Paths, settings: Settings, wanted: str, in_use: str = "") -> Removal:
    """Check that a model may be removed, and prepare that. `in_use` is the file of the loaded model."""
    if download := next((each for each in receipts.unfinished(paths) if each.wanted == wanted), None):
        question = f"This deletes the {short_size(download.size)} of {wanted} that has come so far."
        return Removal(question, partial(_discard, download))
    library = Library(paths, settings)
    model_id, preset = library.resolve(wanted)
    file, entry = Path(preset.model), entry_for(preset.name)
    if model_id in settings.models or preset.provider != "local":
        remedy = "Delete its table from config.toml. To remove a file, give the file's own name."
        raise UsageError(f"{model_id} is {'a preset' if model_id in settings.models else 'not a file'}.", remedy)
    if not (files := receipts.removable(paths, file)):
        remedy = f"If you want it gone, delete {abbreviated(file)} yourself, or in the program that owns it."
        raise UsageError(f"Tuffy did not download {model_id}, so it does not remove it.", remedy)
    if wanted.lower() not in (model_id.lower(), entry and entry.id) and Path(wanted).absolute() != file:
        raise UsageError("Removing takes a model's whole name.", f"Did you mean {model_id}?")
    if preset.model == in_use:
        raise UsageError(f"{model_id} is in use.", "Switch to another model, or quit and use tuffy models remove.")
    if file.is_symlink():
        question = f"This removes the link to {model_id}. The file itself stays."
        done = f"Removed the link to {model_id}. The file itself stays."
    else:
        size = short_size(sum(each.stat().st_size for each in files if each.exists()))
        question = f"This deletes {model_id} ({size}) from the disk. Its chats stay."
        done = f"Removed {model_id}, and freed {size}."
    return Removal(question, partial(_remove, paths, file, model_id, done, library.default_id() == model_id))


def _discard(download: receipts.Unfinished) -> str:
    receipts.discard(download)
    return f"Removed the unfinished download of {download.wanted}, and freed {short_size(download.size)}."


def _remove(paths: Paths, file: Path, name: str, done: str, is_default: bool) -> str:
    was_link = file.is_symlink()
    receipts.remove(paths, file, name)
    try:
        if not was_link:
            save_options(paths, str(file), {})
        if is_default:
            set_values(paths.settings, {"default_model": None})
    except UsageError as error:
        return f"{done} {error}"
    return f"{done} There is now no default model." if is_default else done
