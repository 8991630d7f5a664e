"""Checks which of the listed models fit in the memory that is free now."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, Protocol

from tuffy_tui.config.presets import Preset
from tuffy_tui.core.errors import UsageError
from tuffy_tui.models.fit import Fit, Footprint, fit_of
from tuffy_tui.models.listing import Listing
from tuffy_tui.models.machine import Machine, backend, free_gpu_memory, held_by_engine, this_machine
from tuffy_tui.models.metadata import ModelMetadata
from tuffy_tui.models.projectors import VisionSupport, vision_support

_READABLE_BYTES_PER_CORE = 800_000_000  # About what the catalog offers a machine without a GPU.
_GPU_OVERHEAD_BYTES = 1_500_000_000  # Its working memory and its driver's, which hold no weights.


class ModelResolver(Protocol):
    """What this module uses of a `Library`."""

    def resolve(self, wanted: str, *, may_search: bool) -> tuple[str, Preset]: ...


class FreeMemory(NamedTuple):
    """The memory available to a model. It includes that of the loaded model, which a new one would replace."""

    machine: Machine
    free: Footprint

    def fit(self, facts: ModelMetadata, preset: Preset, sight: VisionSupport) -> Fit | None:
        return None if facts.problem else fit_of(facts.header, preset, self.machine, self.free, sight.size)

    @property
    def total(self) -> int:
        """The bytes that a model can spread over main memory and the GPU."""
        on_gpu = 0 if self.machine.gpu_shares_memory else max(0, self.free.vram - _GPU_OVERHEAD_BYTES)
        return self.free.ram + on_gpu


def free_memory_now() -> FreeMemory:
    machine = this_machine()
    vram = free_gpu_memory(machine, backend())
    return FreeMemory(machine, Footprint(machine.free_memory + held_by_engine(), vram))


def machine_for_offers() -> Machine:
    """This machine, with all the memory that a new model could have counted as free."""
    memory = free_memory_now()
    return memory.machine._replace(free_memory=memory.total)


def with_fit(library: ModelResolver, listings: Iterable[Listing], context: int | None = None) -> list[Listing]:
    """Fill in each listing's `fit` and `sight`. A `context` from the command line overrides each model's own."""
    listings = list(listings)
    if not any(listing.find for listing in listings):
        return listings
    memory = free_memory_now()

    def with_fit(listing: Listing) -> Listing:
        with suppress(UsageError):
            if find := listing.find:
                preset = library.resolve(listing.id, may_search=False)[1]
                sight = vision_support(preset, find.facts.header, find.projector, find.projector_size)
                fit = memory.fit(find.facts, replace(preset, context=context or preset.context), sight)
                return listing._replace(fit=fit, sight=sight.limited_by(fit, listing.name))
        return listing

    return list(map(with_fit, listings))


def best_first(listings: Sequence[Listing]) -> list[Listing]:
    """Rank those that should load: the largest that fit well and run fast enough, then the rest from the smallest."""

    def rank(listing: Listing) -> tuple[bool, bool, int]:
        assert listing.fit and listing.size is not None
        plan = listing.fit.plan
        is_slow = not plan.gpu_layers and listing.size > plan.threads * _READABLE_BYTES_PER_CORE
        is_tight = listing.fit.verdict == "tight"
        return is_tight, is_slow, listing.size if is_tight or is_slow else -listing.size

    return sorted((each for each in listings if each.should_load), key=rank)
