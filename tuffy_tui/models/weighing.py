"""Which of the listed models the memory that is free now would hold."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.presets import Preset
from tuffy_tui.models.facts import Facts
from tuffy_tui.models.fit import Fit, Footprint, fit_of
from tuffy_tui.models.library import Library, Listing
from tuffy_tui.models.machine import Machine, backend, free_gpu_memory, held_by_engine, this_machine

_READABLE_BYTES_PER_CORE = 800_000_000  # About what the catalog offers a machine without a GPU.


class Room(NamedTuple):
    """`free` counts the memory of the model in use, which another would take the place of."""

    machine: Machine
    free: Footprint

    def fit(self, facts: Facts, preset: Preset) -> Fit | None:
        return None if facts.problem else fit_of(facts.header, preset, self.machine, self.free)


def room_now(held_vram: int = 0) -> Room:
    machine = this_machine()
    vram = free_gpu_memory(machine, backend()) + (0 if machine.gpu_shares_memory else held_vram)
    return Room(machine, Footprint(machine.free_memory + held_by_engine(), vram))


def weighed(
    library: Library, listings: Iterable[Listing], room: Room | None = None, context: int | None = None
) -> list[Listing]:
    """A `context` from the command line overrides each model's own."""
    room = room or room_now()

    def weigh(listing: Listing) -> Listing:
        with suppress(UsageError):
            if listing.find:
                preset = library.resolve(listing.id, may_search=False)[1]
                fit = room.fit(listing.find.facts, replace(preset, context=context or preset.context))
                return listing._replace(fit=fit)
        return listing

    return list(map(weigh, listings))


def best_first(listings: Sequence[Listing]) -> list[Listing]:
    """Those that should load: the largest that fit well and run at a fair speed, then the rest from the smallest."""

    def rank(listing: Listing) -> tuple[bool, bool, int]:
        assert listing.fit and listing.size is not None
        plan = listing.fit.plan
        is_slow = not plan.gpu_layers and listing.size > plan.threads * _READABLE_BYTES_PER_CORE
        is_tight = listing.fit.verdict == "tight"
        return is_tight, is_slow, listing.size if is_tight or is_slow else -listing.size

    return sorted((each for each in listings if each.should_load), key=rank)
