"""Every model within reach, and the catalog."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input

from tuffy_tui.core.errors import StoreError
from tuffy_tui.core.text import printable
from tuffy_tui.models.catalog import CATALOG, CatalogEntry
from tuffy_tui.models.machine import Machine
from tuffy_tui.ui.dialog import ListDialog
from tuffy_tui.ui.picker.model_list import ModelList
from tuffy_tui.ui.picker.reach import Reach
from tuffy_tui.ui.picker.rows import TO_DOWNLOAD, Models, Row, download_row
from tuffy_tui.ui.widgets import CommandChosen

_ADD = Row("+", "Add a server or a key…", command="/connect")


class ModelsDialog(ListDialog):
    heading = "Models"
    hint = "enter to use · ^f favourite · esc to close"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+f", "favourite", show=False, priority=True)]

    def __init__(
        self, reach: Reach, models: Callable[[], Models], offer: CatalogEntry, machine: Machine, query: str
    ) -> None:
        self._models_list = ModelList(is_brief=False)
        super().__init__(self._models_list)
        names = {listing.name for listing in reach.listings}
        entries = [entry for entry in CATALOG if entry.model_name not in names]
        entries.sort(key=lambda entry: (entry is not offer, max(entry.memory_class, offer.memory_class)))
        self._downloads = [download_row(entry, entry.fit_note(machine)) for entry in entries]
        self._reach = reach
        self._models = models
        self._typed = query

    def contents(self) -> ComposeResult:
        placeholder = "Type to filter, or a model's name or path"
        yield Input(self._typed, placeholder=placeholder, compact=True, select_on_focus=False)
        yield self._models_list

    def on_mount(self) -> None:
        self._show()
        self.run_worker(self._reach.ask_servers(lambda: self.call_later(self._show)), exit_on_error=False)

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.value != self._typed:
            self._typed = event.value
            self._show(keeps_place=False)

    def on_command_chosen(self, event: CommandChosen) -> None:
        if event.line.endswith(":"):  # A source's whole list.
            event.stop()
            event.prevent_default()
            field = self.query_one(Input)
            field.value = event.line.removeprefix("/model ")
            field.action_end()

    def on_model_list_starred(self, event: ModelList.Starred) -> None:
        self.run_worker(self._toggle(event.model))

    def action_favourite(self) -> None:
        if (row := self._models_list.highlighted_row) and row.model:
            self.run_worker(self._toggle(row.model))

    async def _toggle(self, model: str) -> None:
        try:
            await self._reach.toggle_favourite(model)
        except StoreError as error:
            self.notify(printable(str(error)), severity="error", markup=False)
        self.call_later(self._show)

    def _show(self, *, keeps_place: bool = True) -> None:
        typed = self._typed.strip()
        rows = self._models().whole(typed, self._downloads)
        # Unless something is being looked for, it goes above the long list of downloads.
        added = next((place for place, row in enumerate(rows) if row.name == TO_DOWNLOAD and not typed), None)
        is_a_name = typed and not typed.endswith(":") and not any(typed in (row.name, row.model) for row in rows)
        tried = [Row("→", f"Try {typed}", command=f"/model {typed}")] if is_a_name else []
        rows = [*rows, *tried, _ADD] if added is None else [*rows[:added], _ADD, Row("", " "), *rows[added:]]
        # While a list is on its way, its first match should take the highlight from the rows below.
        before = self._models_list.highlighted_row
        is_waiting = typed and before and not before.model
        self._models_list.show(rows, keeps_place=keeps_place and not is_waiting)
