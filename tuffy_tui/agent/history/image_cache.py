"""A cache in memory of the pictures in the store."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from tuffy_tui.core.errors import StoreError
from tuffy_tui.core.messages import Image
from tuffy_tui.core.pictures import media_type_of
from tuffy_tui.store.store import RunOnStore

_MOST_CHARACTERS = 64_000_000  # Three of the largest requests.


class ImageCache:
    """Holds the pictures used last. `shown_notices` keeps the user from being told twice of one that was left out."""

    def __init__(self, store: RunOnStore) -> None:
        self.shown_notices: set[tuple[object, ...]] = set()
        self._store = store
        self._held: dict[str, Image] = {}  # The one used last is last.
        self._unsaved: dict[str, str] = {}
        self._has_added = False

    def get(self, digest: str) -> Image | None:
        """A cached picture. It is the same object each time, so that its hash is not worked out again."""
        return self._held.get(digest)

    async def add(self, images: Iterable[Image]) -> None:
        """Cache pictures and save them. Those that the store refuses are offered again with the next."""
        for image in images:
            self._held.setdefault(image.digest, image)
            self._unsaved[image.digest], self._has_added = image.data, True
        if waiting := dict(self._unsaved):
            with suppress(StoreError):  # The chat itself reports a store that cannot be written.
                await self._store(lambda store: store.pictures.put(waiting))
                self._unsaved = {digest: data for digest, data in self._unsaved.items() if digest not in waiting}
        self._make_room()

    async def fetch(self, images: Iterable[Image]) -> None:
        """Load pictures from the store, so that `get` finds those that still exist."""
        wanted = {image.digest: image for image in images if not image.data and not image.is_captured}
        for digest in wanted.keys() & self._held.keys():
            self._held[digest] = self._held.pop(digest)
        if lacking := wanted.keys() - self._held.keys():
            for digest, data in (await self.data_of(lacking)).items():
                self._held.setdefault(digest, replace(wanted[digest], media_type=media_type_of(data), data=data))
            self._make_room()

    async def data_of(self, digests: Iterable[str]) -> dict[str, str]:
        """The base64 data of pictures, read without caching them."""
        wanted = list(digests)
        found = {digest: self._held[digest].data for digest in wanted if digest in self._held}
        if lacking := [digest for digest in wanted if digest not in found]:
            with suppress(StoreError):
                found |= await self._store(lambda store: store.pictures.get(lacking))
        return found

    async def close(self) -> None:
        if self._has_added:
            await self.add(())
            await self.sweep(own_too=True)

    async def sweep(self, *, own_too: bool = False) -> None:
        """Delete the stored pictures that nothing names."""
        with suppress(StoreError):
            await self._store(lambda store: store.pictures.sweep(own_too=own_too))

    def _make_room(self) -> None:
        surplus = sum(len(image.data) for image in self._held.values()) - _MOST_CHARACTERS
        for digest in [digest for digest in self._held if digest not in self._unsaved]:
            if surplus <= 0:
                break
            surplus -= len(self._held.pop(digest).data)
