"""The model library: presets, the files in Tuffy's models folder, and files found elsewhere on the disk."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tuffy_tui.config.known_services import SERVICES
from tuffy_tui.config.presets import PROVIDERS, Preset
from tuffy_tui.config.settings import Settings, suggestion
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.paths import Paths, expanded, kind_of
from tuffy_tui.models.catalog import CATALOG, entry_for
from tuffy_tui.models.endpoint import endpoint_of, preset_at
from tuffy_tui.models.header import parts_of
from tuffy_tui.models.listing import Listing
from tuffy_tui.models.names import is_model, model_name
from tuffy_tui.text import formatting
from tuffy_tui.text.model_names import short_name

if TYPE_CHECKING:
    from tuffy_tui.models.disk_scan import DiskScan, FoundFile
    from tuffy_tui.models.options import Options
    from tuffy_tui.models.search_folders import SearchFolder

_SECONDS_TO_SEARCH, _SECONDS_TO_FIND_A_NAME = 30, 5


class Library:
    """Lists models and resolves their names. It reads the disk lazily and once. Only `search` scans other folders."""

    def __init__(self, paths: Paths, settings: Settings) -> None:
        self._paths = paths
        self._settings = settings

    def listings(self, also: Iterable[str] = ()) -> list[Listing]:
        """The presets and Tuffy's own files. `also` adds others, such as a favourite or a file on the command line."""
        found, presets = {}, self._settings.models
        for model_id in (*self._settings.models, *self._files, *also):
            try:
                model_id, preset = self.resolve(model_id, may_search=False)
            except UsageError:
                if model_id not in self._settings.models:
                    continue
                preset = self._settings.models[model_id]  # It stays, so that a click says what is wrong with it.
            key, listing = model_id, self.listing(model_id, preset)
            if preset.provider == "local" and model_id not in presets and model_id not in self._files:
                # Of several ways to one file, the last stands.
                key = listing.find.facts.real_path if listing.find else _real(Path(preset.model))
            found[key] = listing
        return [each for each in found.values() if not each.find or each.find.facts.is_for_chat or each.id in presets]

    def found(self, beside: Iterable[Listing]) -> list[Listing]:
        """What the last search found elsewhere, less any file that is listed already."""
        seen, found = {each.find.facts.identity for each in beside if each.find}, []
        for model_id, find in self._elsewhere.items():
            if find.facts.identity not in seen:
                seen.add(find.facts.identity)
                found.append(
                    Listing(model_id, find.name, "local", find.facts.path, find.facts.size, find=find, is_found=True)
                )
        return found

    def search(self, also: Iterable[str] = (), seconds: float = _SECONDS_TO_SEARCH) -> "DiskScan":
        """Look through every place, and read the headers of new and changed files."""
        from tuffy_tui.models.disk_scan import scan_disk

        files = list(self._files.values())
        for model_id in (*self._settings.models, *also):
            with suppress(UsageError):
                model_id, preset = self.resolve(model_id, may_search=False)
                if preset.provider == "local" and model_id not in self._elsewhere:
                    files.append(Path(preset.model))
        self._scan = scan_disk(self._paths, self.places, files, seconds)
        for derived in ("_elsewhere", "_finds"):
            vars(self).pop(derived, None)
        return self._scan

    def first_choice(self) -> str | None:
        """The best model found on the disk, for a user who has no preset and no download."""
        from tuffy_tui.models.free_memory import best_first, with_fit

        self.search(seconds=_SECONDS_TO_FIND_A_NAME)
        return next((each.id for each in best_first(with_fit(self, self.found(())))), None)

    def default_id(self) -> str:
        """The id of the model that `default_model` names, if it names one."""
        with suppress(UsageError):
            if wanted := self._settings.default_model:
                return self.resolve(wanted, may_search=False)[0]
        return ""

    @cached_property
    def places(self) -> "list[SearchFolder]":
        from tuffy_tui.models.search_folders import places

        return places(self._settings.model_folders, self._paths.config)

    def resolve(
        self,
        wanted: str,
        listed: Sequence[Listing] = (),
        current: str = "",
        neighbours: Sequence[str] = (),
        *,
        may_search: bool = True,
    ) -> tuple[str, Preset]:
        """The stable id and the full preset for a preset's name, a model's name, a path or `provider:model`.

        `listed` are the models that servers are known to have. A name that is found nowhere is tried at the endpoint of
        the model `current`, whose server lists the `neighbours`.
        """
        presets, files, here = self._settings.models, self._files, self._source_of(current)
        if wanted in presets:
            return wanted, self._completed(presets[wanted], may_search)
        is_on_a_server = wanted in neighbours or any(each.name == wanted for each in listed)
        if wanted not in files and not is_on_a_server and self._is_an_id_elsewhere(wanted):
            return self._local(self._name_of(wanted, [], may_search), may_search)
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
            return self.resolve(wanted.removeprefix("local:"), may_search=may_search)
        path = expanded(wanted).absolute()
        is_owner_and_name = here and wanted[0] not in "/.~" and not wanted.lower().endswith(".gguf")
        if _is_path(wanted) and wanted not in files and not (is_owner_and_name and not os.path.exists(path)):  # noqa: PTH110
            return self._id_of(path), self._completed(self._default_preset(model_name(path), str(path)), may_search)
        try:
            # With a server in use, a name is likelier one of its own than part of some file's.
            name = self._name_of(wanted, [*presets, *files], may_search and not here, in_part=not here)
        except _UnknownNameError as error:
            if self._settings.problems:
                raise UsageError(error.cause, "If it is a preset, mend config.toml and pick it again.") from None
            if here:
                return f"{here}:{wanted}", self._remote(here, wanted)
            raise
        return self._local(name, may_search)

    def _id_of(self, path: Path) -> str:
        """The id for a path: the file's name in the library, by whichever link it is reached, or else the path."""
        if exact := [name for name, known in self._files.items() if known == path]:
            return exact[0]
        real = _real(path)
        linked = [name for name, known in self._files.items() if _real(known) == real]
        return linked[0] if len(linked) == 1 and linked[0] not in self._settings.models else str(path)

    def _local(self, model_id: str, may_search: bool) -> tuple[str, Preset]:
        find = None if model_id in self._files else self._elsewhere.get(model_id)
        preset = self._settings.models.get(model_id) or self._default_preset(find.name if find else model_id, model_id)
        return model_id, self._completed(preset, may_search)

    def _default_preset(self, name: str, model: str) -> Preset:
        return Preset(name, model, limits=self._settings.limits)

    def _is_an_id_elsewhere(self, wanted: str) -> bool:
        place, slash, _ = wanted.partition("/")
        if not slash or wanted.lower().endswith(".gguf"):
            return False
        if wanted in self._elsewhere:
            return True
        return any(place == each.id for each in self.places) and not os.path.exists(wanted)  # noqa: PTH110

    def _name_of(self, wanted: str, own: list[str], may_search: bool, *, in_part: bool = True) -> str:
        """Match a name to an id. A whole name beats part of one, and then one of `own` beats one found elsewhere."""
        if wanted in own:
            return wanted
        elsewhere = self._elsewhere
        find = elsewhere.get(wanted)
        if find and not (may_search and not Path(find.facts.path).exists()):
            return wanted
        try:
            if find:
                raise _UnknownNameError(f"{wanted} is no longer there.")
            distinct = {each.id: each.name for each in self.found(self._own_listings())} if elsewhere else {}
            return _closest_name(wanted, own, distinct, in_part=in_part and "/" not in wanted)
        except (_UnknownNameError, _NotDownloadedError):
            if not may_search:
                raise
        self.search(seconds=_SECONDS_TO_FIND_A_NAME)
        return self._name_of(wanted, own, may_search=False)

    def _own_listings(self) -> list[Listing]:
        return [Listing(name, name, "local", "", find=self._finds.get(str(path))) for name, path in self._files.items()]

    def _source_of(self, model_id: str) -> str:
        """The part before the colon in the ids of models at this model's endpoint. Empty for a local model."""
        presets = self._settings.models
        source, _, model = (model_id, "", "any") if model_id in presets else model_id.partition(":")
        is_remote = presets[source].provider != "local" if source in presets else source in (*SERVICES, *PROVIDERS[1:])
        return source if model and is_remote else ""

    def _remote(self, source: str, model: str) -> Preset:
        if source in self._settings.models:
            return self._settings.models[source].sibling(model)
        preset = preset_at(SERVICES[source], model) if source in SERVICES else Preset(model, model, source)
        return replace(preset, limits=self._settings.limits)

    def _completed(self, preset: Preset, may_search: bool) -> Preset:
        from tuffy_tui.models.options import with_options

        if preset.provider != "local":
            return preset
        files, find = self._files, None
        if _is_path(preset.model) and preset.model not in files and not self._is_an_id_elsewhere(preset.model):
            path = self._paths.config / expanded(preset.model)
            if not kind_of(path) and kind_of(in_library := self._paths.models / preset.model):
                path = in_library
        elif (name := self._name_of(preset.model, list(files), may_search)) in files:
            path = files[name]
        else:
            find = self._elsewhere[name]
            path = Path(find.facts.path)
        template = preset.chat_template
        if template and template != "chatml":
            template = str(self._paths.config / expanded(template))
        entry = entry_for(model_name(path))
        think = entry.think if entry and preset.think is None else preset.think
        if self._options:
            preset = with_options(preset, self._options.get(find.facts.real_path if find else _real(path), {}))
        projector = self._projector(preset, path, find, may_search)
        return replace(preset, model=str(path), chat_template=template, think=think, projector=projector)

    def _projector(self, preset: Preset, path: Path, find: "FoundFile | None", may_search: bool) -> str | None:
        """The path of the model's vision projector. A relative one is looked for beside the model first."""
        from tuffy_tui.models.projectors import projector_beside

        if preset.projector:
            named = expanded(preset.projector)
            return str((path.parent if os.path.exists(path.parent / named) else self._paths.config) / named)  # noqa: PTH110
        if find and find.place == "ollama":
            return find.projector or None
        return projector_beside(path) if may_search else None

    def listing(self, model_id: str, preset: Preset) -> Listing:
        listing = Listing(model_id, preset.name, preset.provider, preset.model)
        with suppress(OSError, ValueError, UsageError):
            if preset.provider != "local":
                endpoint = endpoint_of(preset)
                place = endpoint.title if endpoint.service else "server" if endpoint.is_here else "remote"
                return listing._replace(place=place, is_here=endpoint.is_here, has_remote_vision=preset.vision)
            if (find := self._finds.get(preset.model)) and find.place:
                return listing._replace(size=find.facts.size, find=find)  # Its folder may be slow to ask.
            size = sum(part.stat().st_size for part in parts_of(Path(preset.model)))
            return listing._replace(size=size, find=find if find and find.facts.size == size else None)
        return listing

    @cached_property
    def _files(self) -> dict[str, Path]:
        files: dict[str, Path] = {}
        for folder, subfolders, names in os.walk(self._paths.models):
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            for path in (Path(folder, name) for name in sorted(names) if is_model(name)):
                name = model_name(path)
                files[f"{path.parent.name}/{name}" if name in files else name] = path
        return dict(sorted(files.items(), key=lambda item: item[0].lower()))

    @cached_property
    def _scan(self) -> "DiskScan":
        from tuffy_tui.models.disk_scan import last_scan

        return last_scan(self._paths)

    @cached_property
    def _elsewhere(self) -> "dict[str, FoundFile]":
        return self._scan.elsewhere()

    @cached_property
    def _finds(self) -> "dict[str, FoundFile]":
        return {find.facts.path: find for find in self._scan.finds}

    @cached_property
    def _options(self) -> "dict[str, Options]":
        from tuffy_tui.models.options import all_options

        return all_options(self._paths)


class _UnknownNameError(UsageError):
    pass


class _NotDownloadedError(UsageError):
    pass


def _real(path: Path) -> str:
    with suppress(ValueError):
        return os.path.realpath(path)
    return ""


def _is_path(text: str) -> bool:
    return text.lower().endswith(".gguf") or "/" in text or os.sep in text


def _closest_name(wanted: str, own: list[str], found: dict[str, str], *, in_part: bool) -> str:
    """The name in any letter case, or its short form, or the only one that contains it. `found` maps ids to names."""
    folded = wanted.lower()
    offered = next((entry for entry in CATALOG if entry.id == folded), None)
    whole = {folded, f"{folded}:latest", offered.model_name.lower() if offered else folded}
    names = {name: name for name in own} | (found if in_part else {})
    matches = (
        [name for name in own if name.lower() in whole]
        or [model_id for model_id, name in found.items() if whole & {name.lower(), model_id.lower()}]
        or [model_id for model_id, name in names.items() if short_name(name, names.values()).lower() == folded]
        or [name for name in own if folded in name.lower()]
        or [model_id for model_id, name in found.items() if in_part and folded in name.lower()]
    )
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise UsageError(f"Several models match {wanted}: {formatting.listed(matches)}.", "Give more of the name.")
    if offered:
        raise _NotDownloadedError(
            f"{offered.title} is not downloaded yet.", f"Get it with: tuffy models pull {offered.id}"
        )
    remedy = suggestion(wanted, [*own, *found]) or "See the models with: tuffy models list"
    raise _UnknownNameError(f"No model is called {wanted}.", remedy)
