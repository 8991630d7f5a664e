"""One model: its details, the options that it loads with, and what can be done with it."""

import asyncio
from collections.abc import Awaitable, Callable

from textual.app import ComposeResult
from textual.containers import Grid, Horizontal, VerticalScroll
from textual.content import Content
from textual.widgets import Button, Input, Select, Static

from tuffy_tui.core.errors import TuffyError, UsageError
from tuffy_tui.core.paths import Paths
from tuffy_tui.models.describing import caveat
from tuffy_tui.models.details import ModelDetails, number_typed
from tuffy_tui.models.options import Options
from tuffy_tui.text.formatting import one_line, printable, short_size
from tuffy_tui.ui.dialog import Dialog
from tuffy_tui.ui.widgets import bindings
from tuffy_tui.ui.workers import start_worker

_LABELS = {"context": "Context", "gpu_layers": "GPU layers", "cache_type": "Cache type", "cpu_experts": "Experts"}
_CACHES = {"f16": "f16: exact", "q8_0": "q8_0: half the memory", "q4_0": "q4_0: a quarter, and less exact"}
_EXPERTS = {False: "with their layers", True: "on the CPU, to spare the GPU's memory"}
_VERDICTS = {"fits": ("✓", "$text-success"), "tight": ("!", "$text-warning"), "too big": ("✕", "$text-error")}


class OptionsDialog(Dialog):
    """Edits a model's options. Each button but Remove saves first. The chat's `own_context` overrides the model's."""

    BINDINGS = bindings(
        {
            "up,left": "app.focus_previous",
            "down,right": "app.focus_next",
            "pageup": "scroll_details(-1)",
            "pagedown": "scroll_details(1)",
        }
    )

    def __init__(
        self, model: ModelDetails, paths: Paths, own_context: int | None, on_saved: Callable[[], Awaitable[None]]
    ) -> None:
        super().__init__()
        self.heading = one_line(model.listing.name)
        self.hint = ("enter to save · " if model.has_options else "") + "tab to move · esc to close"
        self._model = model
        self._paths = paths
        self._own_context = own_context
        self._on_saved = on_saved
        self._verdict = Static(id="verdict", markup=False)
        shown = {**model.chosen, **model.fixed}
        self._numbers = {name: Input(str(shown.get(name, "")), compact=True) for name in ("context", "gpu_layers")}
        self._choices = {"cache_type": _Choice(_CACHES, shown.get("cache_type"))}
        if model.listing.find and model.listing.find.facts.header.number("expert_count"):
            self._choices["cpu_experts"] = _Choice(_EXPERTS, shown.get("cpu_experts"))

    def contents(self) -> ComposeResult:
        model = self._model
        with VerticalScroll(can_focus=False), Grid():
            for name, text in (model.details | {"Note": caveat(model.listing)}).items():
                if text:
                    yield Static(Content(name), classes="term")
                    yield Static(Content(printable(text)))
        if model.has_options:
            with Grid(id="options"):
                for name, field in {**self._numbers, **self._choices}.items():
                    field.disabled = name in model.fixed
                    yield Static(Content(_LABELS[name]), classes="term")
                    yield field
            yield self._verdict
        with Horizontal(id="buttons"):
            if model.has_options:
                yield Button("Save", id="save", variant="primary", compact=True)
            yield Button("Use", id="model", compact=True)
            yield Button("Check", id="check", compact=True)
            yield Button("Unset default" if model.is_default else "Set default", id="default", compact=True)
            if model.is_removable:
                yield Button("Remove…", id="remove", compact=True)

    def on_mount(self) -> None:
        self._show_fit()

    def on_input_changed(self) -> None:
        self._show_fit()

    def on_select_changed(self) -> None:
        self._show_fit()

    def on_input_submitted(self) -> None:
        start_worker(self, self._finish, None, exclusive=True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        command, model = event.button.id, self._model
        line = f"/{command} {'none' if command == 'default' and model.is_default else model.listing.id}"
        if command != "remove":
            start_worker(self, self._finish, None if command == "save" else line, exclusive=True)
        else:
            self.dismiss(line)

    async def action_dismiss(self, result: str | None = None) -> None:
        """Esc closes an open list before it closes the dialog."""
        if field := next((each for each in self._choices.values() if each.expanded), None):
            field.expanded = False
            field.focus()
        else:
            await super().action_dismiss(result)

    def action_scroll_details(self, direction: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=3 * direction, animate=False)

    def _chosen(self) -> Options:
        numbers = {name: number_typed(name, _LABELS[name], field.value) for name, field in self._numbers.items()}
        shown = numbers | {name: field.selection for name, field in self._choices.items()}
        values = {**self._model.chosen, **{name: shown[name] for name in shown if name not in self._model.fixed}}
        return {name: value for name, value in values.items() if value is not None}

    def _show_fit(self) -> None:
        model = self._model
        try:
            fit = model.fit(self._chosen()) if model.has_options else None
        except UsageError as error:
            self._verdict.update(Content.styled(f"✕ {error}", "$text-error"))
            return
        if not fit or not model.listing.find:
            return
        layers = model.listing.find.facts.header.number("block_count") + 1
        on_gpu = f"{fit.plan.gpu_layers} of {layers}" if model.room.free.vram else "no GPU memory was found"
        self._numbers["context"].placeholder = f"automatic: {fit.plan.window:,}"
        self._numbers["gpu_layers"].placeholder = f"automatic: {on_gpu}"
        mark, style = _VERDICTS[fit.verdict]
        own = f" This chat has its own context, {self._own_context:,}." if self._own_context else ""
        no_vision = (
            f" Vision is off: it needs {short_size(fit.projector_shortfall)} more." if fit.projector_shortfall else ""
        )
        self._verdict.update(Content.assemble((f"{mark} {fit.sentence}", style), (no_vision, "$text-warning"), own))

    async def _finish(self, line: str | None) -> None:
        try:
            if self._model.has_options and (chosen := self._chosen()) != self._model.chosen:
                await asyncio.to_thread(self._model.save, self._paths, chosen)
                await self._on_saved()
        except TuffyError as error:
            self._verdict.update(Content.styled(f"✕ {printable(str(error))}", "$text-error"))
            return
        self.dismiss(line)


class _Choice(Select[object]):
    """A `Select` that only Enter, Space and a click open, since the arrows move between the fields."""

    BINDINGS = bindings({"up": "app.focus_previous", "down": "app.focus_next"})

    def __init__(self, labels: dict[str, str] | dict[bool, str], value: object) -> None:
        options = [("automatic", None), *((label, choice) for choice, label in labels.items())]
        super().__init__(options, value=value, allow_blank=False, compact=True)
