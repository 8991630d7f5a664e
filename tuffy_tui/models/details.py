"""One model's details and options, as its dialog shows and saves them."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tuffy_tui.config.presets import Preset
from tuffy_tui.config.settings import PRESET_RULES, Settings, load_settings
from tuffy_tui.config.writing import dotted, set_values
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.paths import Paths
from tuffy_tui.models import receipts
from tuffy_tui.models.describing import details
from tuffy_tui.models.fit import Fit
from tuffy_tui.models.free_memory import FreeMemory, free_memory_now
from tuffy_tui.models.library import Library
from tuffy_tui.models.listing import Listing
from tuffy_tui.models.options import OPTIONS, Options, all_options, save_options, with_options
from tuffy_tui.models.projectors import vision_support

_SECONDS_TO_SEARCH = 1  # The model's own file is read first, and the other places were searched at launch.


class ModelDetails(NamedTuple):
    """What the dialog for one model shows, and the options that it edits."""

    listing: Listing
    details: dict[str, str]
    room: FreeMemory
    chosen: Options  # Those of its preset in config.toml if it `is_a_preset`, and otherwise the file's.
    fixed: Options  # Set by a project's or a profile's preset.
    inherited: Options  # They apply where `chosen` has no value.
    preset: Preset
    is_a_preset: bool
    is_default: bool
    is_removable: bool

    @property
    def has_options(self) -> bool:
        return bool(self.listing.find and not self.listing.find.facts.problem)

    def fit(self, chosen: Options) -> Fit | None:
        options = {**dict.fromkeys(OPTIONS), **chosen, **self.fixed}
        preset = with_options(replace(self.preset, **options), self.inherited)
        find, sight = self.listing.find, self.listing.sight
        return self.room.fit(find.facts, preset, sight) if find and sight else None

    def save(self, paths: Paths, chosen: Options) -> None:
        if self.is_a_preset:
            set_values(paths.settings, {dotted("models", self.listing.id, name): chosen.get(name) for name in OPTIONS})
        else:
            save_options(paths, self.listing.model, chosen)


def details_of(paths: Paths, settings: Settings, model_id: str) -> ModelDetails:
    library = Library(paths, settings)
    preset = library.resolve(model_id)[1]
    if is_local := preset.provider == "local":
        library.search([model_id], _SECONDS_TO_SEARCH)
    listing, file, named = library.listing(model_id, preset), Path(preset.model), settings.models.get(model_id)
    if listing.find:
        listing = listing._replace(sight=vision_support(preset, listing.find.facts.header))
    of_preset = {name: value for name in OPTIONS if (value := getattr(named, name, None)) is not None}
    of_file = all_options(paths).get(os.path.realpath(file), {}) if is_local else {}
    is_a_preset = named is not None and named == load_settings(paths.settings).models.get(model_id)
    receipt = receipts.receipt_of(file) if is_local else None
    return ModelDetails(
        listing,
        details(listing, receipt.source if receipt else ""),
        free_memory_now(),
        *((of_preset, {}, of_file) if is_a_preset else (of_file, of_preset, {})),
        preset=preset,
        is_a_preset=is_a_preset,
        is_default=library.default_id() == model_id,
        is_removable=is_local and not named and bool(receipts.removable(paths, file)),
    )


def number_typed(name: str, label: str, typed: str) -> int | None:
    """Parse an option's number, such as 16k, 16,384 or 16384. `None` for a blank."""
    if not (text := re.sub(r"[\s,_]", "", typed).lower()):
        return None
    match = re.fullmatch(r"([0-9]{1,12})(k?)", text)
    if match and PRESET_RULES[name].accepts(number := int(match[1]) * (1024 if match[2] else 1)):
        return number
    raise UsageError(f"{label} must be {PRESET_RULES[name].wanted}, or blank for automatic.")
