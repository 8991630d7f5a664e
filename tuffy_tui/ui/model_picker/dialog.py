"""The model picker: every model that is available, and those to download."""

import asyncio

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Input

from tuffy_tui.app.chat import Chat
from tuffy_tui.app.downloads import STOP, Downloads
from tuffy_tui.models.catalog import CATALOG
from tuffy_tui.models.hub_files import reference_in
from tuffy_tui.models.receipts import Unfinished, unfinished
from tuffy_tui.text.formatting import one_line, short_size
from tuffy_tui.ui.dialog import ListDialog
from tuffy_tui.ui.model_picker.model_list import ModelOptionList
from tuffy_tui.ui.model_picker.rows import Models, Row, download_row, projector_row
from tuffy_tui.ui.model_picker.sections import TO_DOWNLOAD, Sections
from tuffy_tui.ui.widgets import CommandChosen, Readout, bindings
from tuffy_tui.ui.workers import start_worker

_ADD = Row("+", "Add a server or a key…", command="/connect")


class ModelsDialog(ListDialog):
    heading = "Models"
    hint = "enter uses · ^o options · ^f favourite · esc closes"
    BINDINGS = bindings({"ctrl+f": "favourite", "ctrl+o": "more"}, priority=True)
    _list: ModelOptionList

    def __init__(self, chat: Chat, downloads: Downloads, query: str) -> None:
        super().__init__(ModelOptionList(is_brief=False))
        self._about = Readout(id="about")
        self._chat = chat
        self._downloads = downloads
        self._typed = query
        self._default = ""
        self._stopped: list[Unfinished] = []

    def contents(self) -> ComposeResult:
        placeholder = "Filter, or give a name, a path or a hub's OWNER/NAME"
        yield Input(self._typed, placeholder=placeholder, compact=True, select_on_focus=False)
        yield self._list
        yield self._about

    def on_mount(self) -> None:
        self._show()
        start_worker(self, self._chat.models.ask_servers, lambda: self.call_later(self._show), exit_on_error=False)
        start_worker(self, self._read_disk, exit_on_error=False)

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

    def on_option_list_option_highlighted(self) -> None:
        row = self._list.highlighted_row
        self._about.show(Content("\n".join(one_line(line, 400) for line in row.about if line) if row else ""))

    def on_model_option_list_starred(self, event: ModelOptionList.Starred) -> None:
        start_worker(self, self._toggle, event.model)

    def action_favourite(self) -> None:
        if (row := self._list.highlighted_row) and row.model:
            start_worker(self, self._toggle, row.model)

    def action_more(self) -> None:
        if (row := self._list.highlighted_row) and row.more:
            self.dismiss(row.more)

    async def _read_disk(self) -> None:
        self._default = await asyncio.to_thread(self._chat.models.library.default_id)
        self._stopped = await asyncio.to_thread(unfinished, self._chat.config.paths)
        self.call_later(self._show)
        await self._chat.models.search()
        self.call_later(self._show)

    async def _toggle(self, model: str) -> None:
        await self._chat.models.toggle_favourite(model)
        await self._read_disk()  # One that is a favourite no longer goes back under its place.

    def _show(self, *, keeps_place: bool = True) -> None:
        typed, models = self._typed.strip(), self._chat.models
        rows = Sections(
            Models.of(self._chat), models.found, models.slow, self._download_rows(), self._default, typed, models.scores
        ).rows()
        # Unless something is being looked for, it goes above the long list of downloads.
        added = next((place for place, row in enumerate(rows) if row.name == TO_DOWNLOAD and not typed), None)
        is_a_name = typed and not typed.endswith(":") and not any(typed in (row.name, row.model) for row in rows)
        tried = _rows_to_try(typed) if is_a_name else []
        rows = [*rows, *tried, _ADD] if added is None else [*rows[:added], _ADD, Row("", " "), *rows[added:]]
        # While a list is on its way, its first match should take the highlight from the rows below.
        before = self._list.highlighted_row
        is_waiting = before and not before.model and (typed or before is _ADD)
        self._list.show(rows, keeps_place=keeps_place and not is_waiting)
        self.on_option_list_option_highlighted()

    def _download_rows(self) -> list[Row]:
        downloads, offer, machine = self._downloads, self._downloads.offer, self._downloads.machine
        assert offer and machine
        running = [Row("■", f"Stop getting {downloads.wanted}", command=f"/get {STOP}")] if downloads.wanted else []
        stopped = [
            Row(
                "↓",
                f"Resume {each.wanted}",
                f"{short_size(each.size)} so far",
                f"/get {each.wanted}",
                more=f"/remove {each.wanted}",
                about=("This download was stopped. Enter resumes it, and ^o discards it.",),
            )
            for each in self._stopped
            if each.wanted != downloads.wanted
        ]
        names = {listing.name for listing in (*self._chat.models.listings, *self._chat.models.found)}
        begun = {downloads.wanted, *(each.wanted for each in self._stopped)}
        entries = [entry for entry in CATALOG if entry.model_name not in names and entry.id not in begun]
        entries.sort(key=lambda entry: (entry is not offer, max(entry.memory_class, offer.memory_class)))
        return [
            *running,
            *stopped,
            *filter(None, map(projector_row, () if downloads.wanted else self._chat.models.listings)),
            *(download_row(entry, entry.fit_note(machine)) for entry in entries),
        ]


def _rows_to_try(typed: str) -> list[Row]:
    """Rows that use the typed text as a name. OWNER/NAME can be a repository, or a server's model."""
    tried = [Row("→", f"Try {typed}", command=f"/model {typed}")]
    if reference := reference_in(typed):
        return [Row("↓", f"Get {reference} from Hugging Face", command=f"/get {reference}"), *tried]
    return tried
