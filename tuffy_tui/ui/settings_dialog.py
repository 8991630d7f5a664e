"""The settings that are changed most: theme, system prompt and sampling. They are saved to config.toml."""

import asyncio
from collections.abc import Mapping

from textual import events
from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.containers import Grid, Horizontal
from textual.content import Content
from textual.widgets import Button, Input, Label, Select, Static

from tuffy_tui.app.chat import Chat
from tuffy_tui.config.settings import SAMPLING_RULES
from tuffy_tui.config.writing import set_values
from tuffy_tui.core.errors import TuffyError, UsageError
from tuffy_tui.core.paths import abbreviated
from tuffy_tui.text.formatting import printable
from tuffy_tui.ui.dialog import Dialog
from tuffy_tui.ui.styles import STYLES
from tuffy_tui.ui.widgets import MUTED, TextBox, bindings
from tuffy_tui.ui.workers import start_worker

_MEANINGS = {
    "temperature": "Higher is more varied, and 0 always takes the likeliest token",
    "top_p": "Use only the likeliest tokens, up to this total probability",
    "top_k": "Use only this many of the likeliest tokens",
    "min_p": "Drop tokens below this share of the top token's probability",
    "repeat_penalty": "Above 1, tokens that were just used are less likely",
    "presence_penalty": "Above 0, tokens that were used at all are less likely",
    "seed": "The same seed gives the same answer",
    "max_tokens": "The longest reply",
}


def sampling_value(name: str, typed: str) -> float | None:
    """Parse a sampling field, which is `None` if empty. A decimal comma is taken as well as a point."""
    if not (typed := typed.strip()):
        return None
    rule = SAMPLING_RULES[name]
    try:
        is_whole = typed.lstrip("+-").isdigit()
        value = int(typed) if is_whole else float(typed.replace(",", "."))
    except ValueError:
        value = None
    if not rule.accepts(value):
        raise UsageError(f"{name} cannot be {typed[:20]}.", f"It must be {rule.wanted}, or empty.")
    return value


class SettingsDialog(Dialog):
    CSS_PATH = STYLES / "screens" / "composing.tcss"
    heading = "Settings"
    hint = "tab to move · ctrl+s to save · esc to close"
    BINDINGS = bindings({"ctrl+s": "save"}, priority=True)

    def __init__(self, chat: Chat, theme: str, themes: list[str]) -> None:
        super().__init__()
        settings = chat.config.settings
        self._chat, self._theme_before = chat, theme
        self._theme = Select([(name, name) for name in themes], value=theme, allow_blank=False, compact=True)
        self._prompt = TextBox(printable(settings.system_prompt or ""), compact=True, highlight_cursor_line=False)
        self._prompt.placeholder = "Empty for Tuffy's own"
        chosen = settings.sampling.chosen()
        self._fields = {
            name: Input(str(chosen.get(name, "")), placeholder="default", compact=True, name=name)
            for name in SAMPLING_RULES
        }
        self._note = Static(id="note", markup=False)
        self._saved = self._typed()
        self._warned_of: Mapping[str, str] | None = None

    def contents(self) -> ComposeResult:
        with Horizontal(id="theme"):
            yield Label("Theme")
            yield self._theme
        yield Label("System prompt", classes="section")
        yield self._prompt
        yield Label("Sampling", classes="section")
        with Grid():
            for name, field in self._fields.items():
                yield Label(name)
                yield field
        yield self._note
        with Horizontal(id="buttons"):
            yield Button("Save", id="save", variant="primary", compact=True)
            yield Button("Cancel", id="cancel", compact=True)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if not self._note.has_class("-problem"):
            self._explain()

    def on_input_changed(self) -> None:
        self._explain()

    def on_text_area_changed(self) -> None:
        self._explain()

    def on_select_changed(self) -> None:
        if self.is_active:
            self.app.theme = str(self._theme.value)

    def on_input_submitted(self) -> None:
        self.action_save()

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if event.button.id == "save":
            self.action_save()
        else:
            self._warned_of = self._typed()
            self.dismiss()

    def dismiss(self, result: str | None = None) -> AwaitComplete:
        """Close, but warn first if an Esc or a click outside would discard changes."""
        typed = self._typed()
        if self._theme.expanded:
            self._theme.expanded = False
            self._theme.focus()
        elif typed | {"theme": ""} != self._saved | {"theme": ""} and typed != self._warned_of:
            self._warned_of = typed
            self._show_problem("Changes are not saved. Ctrl+S saves, and Esc again discards.")
        else:
            self.app.theme = self._theme_before
            return super().dismiss(result)
        return AwaitComplete()

    def action_save(self) -> None:
        typed = self._typed()
        changes: dict[str, object | None] = {}
        for name, text in typed.items():
            if text == self._saved[name]:
                continue
            if name not in self._fields:
                changes[name] = text or None
                continue
            try:
                changes[f"sampling.{name}"] = sampling_value(name, text)
            except UsageError as error:
                self._show_problem(str(error))
                self._fields[name].focus()
                return
        start_worker(self.app, self._save, typed, changes, group="settings", exit_on_error=False)

    async def _save(self, typed: dict[str, str], changes: Mapping[str, object | None]) -> None:
        chat = self._chat
        try:
            if changes:
                await asyncio.to_thread(set_values, chat.config.paths.settings, changes)
        except TuffyError as error:
            self.call_later(self._show_problem, str(error))
            return
        self._saved, self._theme_before = typed, typed["theme"]
        self.call_later(self._close, bool(changes))
        if changes.keys() - {"theme"}:
            await chat.apply_settings()

    def _close(self, has_saved: bool) -> None:
        if has_saved:
            self.notify(f"Saved in {abbreviated(self._chat.config.paths.settings)}.", markup=False, timeout=3)
        self.dismiss()

    def _typed(self) -> dict[str, str]:
        theme = str(self._theme.value) if self._theme.is_mounted else self._theme_before
        numbers = {name: field.value.strip() for name, field in self._fields.items()}
        return {"theme": theme, "system_prompt": self._prompt.text.strip(), **numbers}

    def _show_problem(self, text: str) -> None:
        self._note.add_class("-problem")
        self._note.update(Content.styled(printable(text), "$text-error"))

    def _explain(self) -> None:
        """Show what the focused field means, and what overrides it in this chat."""
        config, name = self._chat.config, self.focused.name if self.focused else None
        meaning, override = f"These are for every chat, in {abbreviated(config.paths.settings)}.", ""
        if self.focused is self._prompt:
            meaning, (_, source) = "It applies from the next message.", self._chat.agent.toolset.persona
            if source not in ("config.toml", "Tuffy"):
                override = f"Here, the prompt from {source} is used instead."
        elif name in self._fields:
            meaning = f"{_MEANINGS[name]}: {SAMPLING_RULES[name].wanted.removeprefix('a number ')}."
            preset = config.settings.models.get(self._chat.provider.id if self._chat.provider else "")
            if name in config.own:
                override = f"This chat has its own, {config.own[name]}: see /set."
            elif preset and name in preset.sampling.chosen():
                override = f"The preset {preset.name} has its own, {preset.sampling.chosen()[name]}."
        self._note.remove_class("-problem")
        self._note.update(Content.assemble((printable(meaning), MUTED), (printable(f" {override}"), "$text-warning")))
