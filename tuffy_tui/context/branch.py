"""A branch that finds entries by their kind, since each key press asks what holds at the end of a very long one."""

from collections.abc import Iterable, Iterator, Sequence
from heapq import merge

from tuffy_tui.core.entries import Body, Entry


class Branch(list[Entry]):
    """It may only grow."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        super().__init__(entries)
        self._places: dict[type, list[int]] = {}
        self._indexed = 0

    def places(self) -> dict[type, list[int]]:
        for place in range(self._indexed, len(self)):
            self._places.setdefault(type(self[place].body), []).append(place)
        self._indexed = len(self)
        return self._places

    def plus(self, *bodies: Body) -> "Branch":
        """A copy that goes on with `bodies`."""
        longer = Branch(self)
        longer._places, longer._indexed = {kind: places[:] for kind, places in self.places().items()}, len(self)
        longer += map(Entry, bodies)
        return longer


def newest_first(entries: Sequence[Entry], *kinds: type) -> Iterator[Entry]:
    """Those whose body is of one of `kinds`."""
    if not isinstance(entries, Branch):
        return (entry for entry in reversed(entries) if isinstance(entry.body, kinds))
    places = merge(*(reversed(entries.places().get(kind, ())) for kind in kinds), reverse=True)
    return map(entries.__getitem__, places)


def places_of(entries: Sequence[Entry], ids: Iterable[str]) -> dict[str, int]:
    """It looks no further back than it has to."""
    places, wanted = dict[str, int](), set(ids) - {""}
    for place in reversed(range(len(entries))):
        if len(places) == len(wanted):
            break
        if entries[place].id in wanted:
            places[entries[place].id] = place
    return places
