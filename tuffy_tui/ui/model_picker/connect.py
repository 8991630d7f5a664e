"""Adding a server or a service's key, and testing it."""

import asyncio
from collections.abc import Awaitable, Callable

from textual.app import ComposeResult
from textual.containers import Grid, Horizontal
from textual.content import Content
from textual.suggester import SuggestFromList
from textual.widgets import Button, Input, OptionList, Select, Static
from textual.widgets.option_list import Option

from tuffy_tui.app.chat import Chat
from tuffy_tui.app.endpoints import EndpointForm, save_endpoint, try_endpoint
from tuffy_tui.config.known_services import SERVICES
from tuffy_tui.config.presets import PROVIDERS
from tuffy_tui.core.crashes import report_bug
from tuffy_tui.core.errors import KeyRefusedError, TuffyError
from tuffy_tui.core.events import Notice
from tuffy_tui.core.paths import abbreviated
from tuffy_tui.text.formatting import one_line, printable
from tuffy_tui.ui.dialog import Dialog
from tuffy_tui.ui.widgets import MUTED, bindings
from tuffy_tui.ui.workers import start_worker

_MOST_SHOWN = 100
_STYLES = {"✓": "$text-success", "✕": "$text-error", "…": MUTED}


class ConnectDialog(Dialog):
    heading = "Add a server or a key"
    hint = "enter to test · tab to move · esc to close"
    BINDINGS = bindings({"up": "move(-1)", "down": "move(1)"})

    def __init__(self, chat: Chat, address: str) -> None:
        super().__init__()
        self._config = chat.config
        self._emit = chat.emit
        self._address = Input(
            address,
            placeholder="127.0.0.1:8000, or a name like anthropic",
            suggester=SuggestFromList(SERVICES, case_sensitive=False),
            compact=True,
        )
        self._key = Input(placeholder="if it needs one", password=True, compact=True)
        protocols = [(name, name) for name in PROVIDERS[1:]]
        self._protocol = Select([("automatic", ""), *protocols], allow_blank=False, compact=True)
        self._model = Input(placeholder="Enter lists them", compact=True)
        self._label = Input(placeholder="optional", compact=True)
        self._verdict = Static(id="verdict", markup=False)
        self._choices = OptionList(compact=True)
        self._choices.can_focus = False
        self._names: list[str] = []

    def contents(self) -> ComposeResult:
        fields = {"Address": self._address, "Key": self._key, "Model": self._model}
        with Grid():
            for label, field in (fields | {"Protocol": self._protocol, "Name": self._label}).items():
                yield Static(Content(label), classes="term")
                yield field
        with Horizontal(id="buttons"):
            yield Button("Test", id="test", compact=True)
            yield Button("Save and use", id="save", variant="primary", compact=True)
        yield self._verdict
        yield self._choices

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.input is self._model:
            self._offer_models()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if event.input is self._model and self._choices.highlighted is not None:
            self._choices.action_select()
        else:
            self._start(self._test)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._model.value = event.option_id or ""
        self._start(self._test)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self._start(self._test if event.button.id == "test" else self._save)

    def action_move(self, step: int) -> None:
        if self.focused is self._model and self._choices.option_count:
            self._choices.action_cursor_down() if step > 0 else self._choices.action_cursor_up()
        else:
            self.focus_next() if step > 0 else self.focus_previous()

    def _show_verdict(self, marker: str, text: str, models: list[str] | None = None) -> None:
        self._verdict.update(Content.styled(f"{marker} {printable(text)}", _STYLES[marker]))
        if models is not None:
            self._names = models
            self._offer_models()
            self._model.focus()
        elif marker == "✓":
            self._choices.clear_options()
            self.query_one("#save").focus()

    @property
    def _form(self) -> EndpointForm:
        fields = (self._address, self._protocol, self._key, self._model, self._label)
        return EndpointForm(*(str(field.value) for field in fields))

    def _offer_models(self) -> None:
        typed = self._model.value.strip()
        found = sorted((name for name in self._names if typed.lower() in name.lower()), key=lambda name: name != typed)
        self._choices.set_options(Option(Content(one_line(name)), id=name) for name in found[:_MOST_SHOWN])
        self._choices.highlighted = 0 if found else None

    def _start(self, work: Callable[[EndpointForm], Awaitable[None]]) -> None:
        async def run(form: EndpointForm) -> None:
            try:
                await work(form)
            except Exception as error:  # noqa: BLE001 - Whatever it is, the dialog must not be left saying "Asking".
                problem = error if isinstance(error, TuffyError) else report_bug(error, self._config.paths)
                text = f"{problem.cause} Check the key." if isinstance(problem, KeyRefusedError) else str(problem)
                self.call_later(self._show_verdict, "✕", text)

        start_worker(self, run, self._form, exclusive=True)

    async def _test(self, form: EndpointForm) -> None:
        self.call_later(self._show_verdict, "…", f"Asking {form.preset().model or 'for its models'}")
        self.call_later(self._show_verdict, "✓", *await try_endpoint(form, self._config.paths))

    async def _save(self, form: EndpointForm) -> None:
        config = self._config
        name, kept_in = await asyncio.to_thread(save_endpoint, form, config.settings.models, config.paths)
        text = f"Added the preset {name} to {abbreviated(config.paths.settings)}."
        self._emit(Notice(text, kept_in and f"Its key is in {kept_in}."))
        self.dismiss(f"/model {name}")
