"""Removing a model by its name, for the app and the command line alike."""

from pathlib import Path

from tuffy_tui.core.config_file import set_values
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.paths import Paths
from tuffy_tui.core.settings import Settings
from tuffy_tui.core.text import short_size
from tuffy_tui.models import receipts
from tuffy_tui.models.catalog import entry_for
from tuffy_tui.models.library import Library
from tuffy_tui.models.options import save_options


def remove_model(paths: Paths, settings: Settings, wanted: str, in_use: str = "") -> str:
    """Returns what was done, in words. `in_use` is the file of a model that is loaded."""
    if download := next((each for each in receipts.unfinished(paths) if each.wanted == wanted), None):
        receipts.discard(download)
        return f"Removed the unfinished download of {wanted}, and freed {short_size(download.size)}."
    library = Library(paths, settings)
    model_id, preset = library.resolve(wanted)
    file = Path(preset.model)
    if model_id in settings.models or preset.provider != "local":
        remedy = "Delete its table from config.toml. To remove a file, give the file's own name."
        raise UsageError(f"{model_id} is {'a preset' if model_id in settings.models else 'not a file'}.", remedy)
    if receipts.removable(paths, file):
        entry = entry_for(preset.name)
        if wanted.lower() not in (model_id.lower(), entry and entry.id) and Path(wanted).absolute() != file:
            raise UsageError("Removing takes a model's whole name.", f"Did you mean {model_id}?")
        if preset.model == in_use:
            raise UsageError(f"{model_id} is in use.", "Switch to another model, or quit and use tuffy models remove.")
    was_default, was_link = library.default_id() == model_id, file.is_symlink()
    freed = receipts.remove(paths, file, model_id)
    done = f"Removed {model_id}, and freed {short_size(freed)}."
    if was_link:
        done = f"Removed the link to {model_id}. The file itself stays."
    try:
        if not was_link:
            save_options(paths, preset.model, {})
        if was_default:
            set_values(paths.settings, {"default_model": None})
    except UsageError as error:
        return f"{done} {error}"
    return f"{done} There is now no default model." if was_default else done
