"""The models at hand: the presets of config.toml and the GGUF files in Tuffy's models folder."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.paths import Paths
from tuffy_tui.core.presets import PROVIDERS, Preset
from tuffy_tui.core.services import SERVICES
from tuffy_tui.core.settings import Settings, suggestion
from tuffy_tui.core.text import encodable, short_size
from tuffy_tui.models.catalog import CATALOG, entry_for
from tuffy_tui.models.endpoint import endpoint_of, preset_at
from tuffy_tui.models.header import SPLIT_NAME


class Listing(NamedTuple):
    """`id` resolves to this model from any folder. `size` is `None` for a remote model and for a missing file.

    `place` names a remote model's service or host, and `window` is 0 unless its server has said.
    """

    id: str
    name: str
    provider: str
    model: str
    size: int | None = None
    place: str = ""
    window: int = 0
    is_here: bool = True

    @property
    def summary(self) -> str:
        if self.provider != "local":
            return self.place or "remote"
        return "missing" if self.size is None else short_size(self.size)


def model_name(path: Path) -> str:
    name = SPLIT_NAME.sub("", path.name)
    return encodable(name[:-5] if name.lower().endswith(".gguf") else name)


class Library:
    """Its methods read the disk."""

    def __init__(self, paths: Paths, settings: Settings) -> None:
        self._paths = paths
        self._settings = settings

    def listings(self, also: Iterable[str] = ()) -> list[Listing]:
        """`also` adds models from outside the library, such as a file named on the command line."""
        found = {}
        for model_id in (*self._settings.models, *self._files(), *also):
            try:
                model_id, preset = self.resolve(model_id)
            except UsageError:
                if model_id not in self._settings.models:
                    continue
                preset = self._settings.models[model_id]  # It stays, so that a click says what is wrong with it.
            found[model_id] = _listing(model_id, preset)
        return list(found.values())

    def resolve(
        self, wanted: str, listed: Sequence[Listing] = (), current: str = "", neighbours: Sequence[str] = ()
    ) -> tuple[str, Preset]:
        """The lasting id and the full settings for a preset's name, a model's name, a path or `provider:model`.

        `listed` are the models that servers are known to have. A name that is found nowhere is tried at the
        endpoint of the model `current`, whose server lists the `neighbours`.
        """
        presets, files, here = self._settings.models, self._files(), self._source_of(current)
        if wanted in presets:
            return wanted, self._completed(presets[wanted], files)
        # Before `provider:model`, since Ollama has names such as mistral:7b.
        ids = [each.id for each in listed if each.name in (wanted, f"{wanted}:latest") and wanted not in files]
        ids += [f"{here}:{name}" for name in neighbours if name in (wanted, f"{wanted}:latest") and wanted not in files]
        if ids := [id for id in ids if self._source_of(id) == here][:1] or ids:
            if len(ids) > 1:
                raise UsageError(f"Several servers have {wanted}: {', '.join(ids)}.", "Use one of those names.")
            wanted = ids[0]
        if re.fullmatch(r"(mistral|deepseek):(latest|[\d.x]+b)(-.*)?", wanted):
            raise UsageError(
                f"{wanted} looks like a name of Ollama's.", f"Use ollama:{wanted}, or pull it there first."
            )
        if source := self._source_of(wanted):
            return wanted, self._remote(source, wanted.removeprefix(f"{source}:"))
        if wanted.startswith("local:"):
            return self.resolve(wanted.removeprefix("local:"))
        path = Path(os.path.expanduser(wanted)).absolute()  # noqa: PTH111 - Path raises for an unknown ~user.
        is_owner_and_name = here and wanted[0] not in "/.~" and not wanted.lower().endswith(".gguf")
        if _is_path(wanted) and wanted not in files and not (is_owner_and_name and not os.path.exists(path)):  # noqa: PTH110
            model_id = next((name for name, known in files.items() if known == path), str(path))
            return model_id, self._completed(Preset(model_name(path), str(path)), files)
        try:
            name = _closest_name(wanted, [*presets, *files])
        except _UnknownNameError as error:
            if self._settings.problems:
                raise UsageError(error.cause, "If it is a preset, mend config.toml and pick it again.") from None
            if here:
                return f"{here}:{wanted}", self._remote(here, wanted)
            raise
        return name, self._completed(presets.get(name) or Preset(name, name), files)

    def _source_of(self, model_id: str) -> str:
        """What stands before the colon in the id of any model at the same endpoint. Empty for a local model."""
        presets = self._settings.models
        source, _, model = (model_id, "", "any") if model_id in presets else model_id.partition(":")
        is_remote = presets[source].provider != "local" if source in presets else source in (*SERVICES, *PROVIDERS[1:])
        return source if model and is_remote else ""

    def _remote(self, source: str, model: str) -> Preset:
        if source in self._settings.models:
            return self._settings.models[source].sibling(model)
        preset = preset_at(SERVICES[source], model) if source in SERVICES else Preset(model, model, source)
        return replace(preset, limits=self._settings.limits)

    def _completed(self, preset: Preset, files: dict[str, Path]) -> Preset:
        if preset.provider != "local":
            return preset
        if _is_path(preset.model) and preset.model not in files:
            path = self._paths.config / Path(preset.model).expanduser()
            if not path.exists() and (shelved := self._paths.models / preset.model).exists():
                path = shelved
        else:
            path = files[_closest_name(preset.model, list(files))]
        template = preset.chat_template
        if template and template != "chatml":
            template = str(self._paths.config / Path(template).expanduser())
        entry = entry_for(model_name(path))
        think = entry.think if entry and preset.think is None else preset.think
        return replace(preset, model=str(path), chat_template=template, think=think)

    def _files(self) -> dict[str, Path]:
        files: dict[str, Path] = {}
        for folder, subfolders, names in os.walk(self._paths.models):
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            for path in (Path(folder, name) for name in sorted(names) if _is_chat_model(name)):
                name = model_name(path)
                files[f"{path.parent.name}/{name}" if name in files else name] = path
        return dict(sorted(files.items(), key=lambda item: item[0].lower()))


class _UnknownNameError(UsageError):
    pass


def _listing(model_id: str, preset: Preset) -> Listing:
    listing = Listing(model_id, preset.name, preset.provider, preset.model)
    with suppress(OSError, UsageError):
        if preset.provider == "local":
            return listing._replace(size=Path(preset.model).stat().st_size)
        endpoint = endpoint_of(preset)
        place = endpoint.title if endpoint.service else "server" if endpoint.is_here else "remote"
        return listing._replace(place=place, is_here=endpoint.is_here)
    return listing


def _is_chat_model(file_name: str) -> bool:
    name, split = file_name.lower(), SPLIT_NAME.search(file_name)
    is_helper = name.startswith((".", "mmproj", "mtp-")) or name.endswith("imatrix.gguf")
    return name.endswith(".gguf") and not is_helper and (not split or int(split[1]) == 1)


def _is_path(text: str) -> bool:
    return text.lower().endswith(".gguf") or "/" in text or os.sep in text


def _closest_name(wanted: str, names: list[str]) -> str:
    """The name itself in any letter case, or the only one that contains it."""
    if wanted in names:
        return wanted
    folded = wanted.lower()
    offered = next((entry for entry in CATALOG if entry.id == folded), None)
    same = [name for name in names if name.lower() == folded or (offered and name == offered.model_name)]
    matches = same or [name for name in names if folded in name.lower()]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise UsageError(f"Several models match {wanted}: {', '.join(matches)}.", "Give more of the name.")
    if offered:
        raise UsageError(f"{offered.title} is not downloaded yet.", f"Get it with: tuffy models pull {offered.id}")
    remedy = suggestion(wanted, names) or "See the models with: tuffy models list"
    raise _UnknownNameError(f"No model is called {wanted}.", remedy)
