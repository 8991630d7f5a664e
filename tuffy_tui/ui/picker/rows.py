"""What the model lists hold: the sidebar's short one, and the dialog's whole one."""

from collections.abc import Sequence
from typing import NamedTuple

from tuffy_tui.agent.directory import Source
from tuffy_tui.core.text import short_window
from tuffy_tui.models.catalog import CatalogEntry
from tuffy_tui.models.library import Listing

TO_DOWNLOAD = "To download"
_FEW, _MOST = 6, 300


class Row(NamedTuple):
    """With no `command`, a heading or a note. `model` is the id of a model that can be a favourite."""

    marker: str
    name: str
    detail: str = ""
    command: str = ""
    model: str = ""
    is_favourite: bool = False


def download_row(entry: CatalogEntry, note: str = "") -> Row:
    return Row("↓", entry.title, f"{note}  {entry.download_size:>7}".strip(), f"/get {entry.id}")


class Models(NamedTuple):
    """`own` is the library with the favourites and the models used in this launch."""

    own: Sequence[Listing]
    sources: Sequence[Source]
    favourites: Sequence[str]
    current: str
    upcoming: str | None

    def brief(self) -> list[Row]:
        """A server on this machine shows its first models. A service is one row, which opens its list."""
        own = sorted(self.own, key=lambda listing: listing.id not in self.favourites)
        rows, ids = list(map(self._row, own)), {listing.id for listing in own}
        for source in (each for each in self.sources if each.is_guess or not each.preset.base_url):
            others = [listing for listing in source.models or () if listing.id not in ids] if source.is_guess else []
            rows += map(self._row, others[:_FEW])
            if len(others) > _FEW or not source.is_guess:
                rows.append(Row("▸", f"{source.title}…", command=f"/model {source.id}:"))
        return rows

    def whole(self, query: str, downloads: Sequence[Row]) -> list[Row]:
        words = query.casefold().replace(":", ": ").split()

        def matching(listings: Sequence[Listing]) -> list[Listing]:
            return [each for each in listings if has_words(f"{each.id} {each.name} {each.model} {each.place}")]

        def has_words(text: str) -> bool:
            return all(word in text.casefold() for word in words)

        own = matching(self.own)
        sections = [
            (Row("", "Favourites"), [self._row(each) for each in own if each.id in self.favourites]),
            (Row("", "Your models"), [self._row(each) for each in own if each.id not in self.favourites]),
        ]
        for source in self.sources:
            found = matching(source.models or ())
            shown = found[: _MOST if words else _FEW]
            rows = [self._row(each, short_window(each.window) if each.window else "") for each in shown]
            if len(found) > len(shown):
                more = f"{len(found) - len(shown):,} more"
                rows.append(
                    Row("…", f"{more}: type to narrow down") if words else Row("▸", more, "", f"/model {source.id}:")
                )
            if source.models is None or (source.problem and has_words(f"{source.id}: {source.title}")):
                rows.append(Row("!", source.problem) if source.problem else Row("…", "Asking for its models"))
            sections.append((Row("", source.title, source.endpoint.host * bool(source.endpoint.service)), rows))
        sections.append((Row("", TO_DOWNLOAD), [row for row in downloads if has_words(f"{row.name} {row.command}")]))
        return [row for heading, rows in sections if rows for row in (heading, *rows, Row("", " "))]

    def _row(self, listing: Listing, detail: str | None = None) -> Row:
        marker = "●" if listing.id == self.current else "◌" if listing.id == self.upcoming else "○"
        detail = "next" if marker == "◌" else listing.summary if detail is None else detail
        return Row(marker, listing.name, detail, f"/model {listing.id}", listing.id, listing.id in self.favourites)
