"""One branch of a chat's history, indexed so that a look-up costs no more in a long chat than in a short one."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from heapq import merge
from itertools import chain

from tuffy_tui.core.entries import Body, Entry

_INDEXING = threading.Lock()  # Tools look entries up from their threads.


class Branch(list[Entry]):
    """A list of entries that may only grow. A copy from `plus` uses the original's index for the part they share."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        super().__init__(entries)
        self._by_kind: dict[type, list[int]] = {}
        self._by_id: dict[str, int] = {}
        self._indexed = 0
        self._original: Branch | None = None

    def plus(self, *bodies: Body) -> "Branch":
        """A copy that goes on with `bodies`."""
        longer = Branch(self)
        longer._original, longer._indexed = self._index(), self._indexed
        longer += map(Entry, bodies)
        return longer

    def newest_first(self, kinds: tuple[type, ...]) -> Iterator[Entry]:
        by_kind, indexed = self._index()._by_kind, self._indexed
        added = (entry for entry in reversed(self[indexed:]) if isinstance(entry.body, kinds))
        places = merge(*(reversed(by_kind.get(kind, ())) for kind in kinds), reverse=True)
        return chain(added, (self[place] for place in places if place < indexed))

    def place_of(self, id: str) -> int | None:
        place = self._index()._by_id.get(id)
        if place is not None and place < self._indexed:
            return place
        return next((place for place in range(self._indexed, len(self)) if self[place].id == id), None)

    def _index(self) -> "Branch":
        """The branch that holds the index, which covers the first `_indexed` entries of this one."""
        if self._original is not None:
            return self._original
        with _INDEXING:
            for place in range(self._indexed, len(self)):
                self._by_kind.setdefault(type(self[place].body), []).append(place)
                self._by_id[self[place].id] = place
                self._indexed = place + 1
        return self


def newest_first(entries: Sequence[Entry], *kinds: type) -> Iterator[Entry]:
    """The entries whose body is of one of `kinds`."""
    if isinstance(entries, Branch):
        return entries.newest_first(kinds)
    return (entry for entry in reversed(entries) if isinstance(entry.body, kinds))


def places_of(entries: Sequence[Entry], ids: Iterable[str]) -> dict[str, int]:
    """The position of each of `ids` that is among `entries`."""
    branch = entries if isinstance(entries, Branch) else Branch(entries)
    return {id: place for id in ids if id and (place := branch.place_of(id)) is not None}
