"""Every model at hand, and the catalog."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from tuffy_tui.core.paths import Paths, abbreviated
from tuffy_tui.core.text import printable
from tuffy_tui.models.catalog import CATALOG, CatalogEntry
from tuffy_tui.models.machine import Machine
from tuffy_tui.ui.dialog import Dialog
from tuffy_tui.ui.picker.model_list import ModelList, Row, download_row


class ModelsDialog(Dialog):
    heading = "Models"
    hint = "enter to use or download · esc to close"

    def __init__(self, at_hand: Sequence[Row], offer: CatalogEntry, machine: Machine, paths: Paths) -> None:
        super().__init__()
        names = {row.name for row in at_hand}
        entries = [entry for entry in CATALOG if entry.model_name not in names]
        entries.sort(key=lambda entry: (entry is not offer, max(entry.memory_class, offer.memory_class)))
        downloads = [download_row(entry, entry.fit_note(machine)) for entry in entries]
        self._rows = [*at_hand, *[Row("", " ")] * bool(at_hand), Row("", "To download"), *downloads]
        self._paths = paths

    def contents(self) -> ComposeResult:
        yield ModelList(is_brief=False)
        note = f"Your own file: /model PATH. Servers: {abbreviated(self._paths.settings)}"
        yield Static(Content(printable(note)), classes="note")

    def on_mount(self) -> None:
        self.query_one(ModelList).show(self._rows)
