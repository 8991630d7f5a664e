"""The dialogs that show a token's alternatives, and that edit a reply."""

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Button, OptionList, Static
from textual.widgets.option_list import Option

from tuffy_tui.app.commands.views import Alternatives, ReplyEditor
from tuffy_tui.core.errors import TuffyError
from tuffy_tui.core.tokens import Candidate
from tuffy_tui.text.formatting import printable
from tuffy_tui.ui.dialog import Dialog, EditorDialog
from tuffy_tui.ui.styles import STYLES
from tuffy_tui.ui.transcript.token_item import END, UNSURE_BELOW
from tuffy_tui.ui.widgets import MUTED, bindings

_BAR_WIDTH, _LONGEST_LABEL = 16, 24
_TOKENS_AROUND = 40
_CHARACTERS_BEFORE, _CHARACTERS_AFTER = 70, 30


def _on_one_line(text: str) -> str:
    return printable(text.replace("\n", "↵").replace("\t", "→"))


def _percent(probability: float) -> str:
    return f"{probability:.1%}" if probability >= 0.0005 else "<0.1%"


class AlternativesDialog(Dialog):
    CSS_PATH = STYLES / "screens" / "tokens.tcss"
    heading = "What the model considered"
    hint = "←→ token · tab next unsure · enter goes on from there · esc"
    BINDINGS = bindings(
        {"left": "move(-1, False)", "right": "move(1, False)", "shift+tab": "move(-1, True)", "tab": "move(1, True)"},
        priority=True,
    )

    def __init__(self, view: Alternatives) -> None:
        super().__init__()
        self._entry, self._tokens, self._index = view
        self._excerpt, self._list, self._note = Static(id="excerpt"), OptionList(compact=True), Static(classes="note")

    def contents(self) -> ComposeResult:
        yield from (self._excerpt, self._list, self._note)

    def on_mount(self) -> None:
        self._show()

    def action_move(self, by: int, only_to_unsure: bool) -> None:
        for index in range(self._index + by, len(self._tokens) if by > 0 else -1, by):
            probability = self._tokens[index].probability
            if not only_to_unsure or (probability is not None and probability < UNSURE_BELOW):
                self._index = index
                self._show()
                return

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(f"/alternatives {self._entry} {self._index} {event.option.id}")

    def _show(self) -> None:
        tokens, index = self._tokens, self._index
        token = tokens[index]
        before = _on_one_line("".join(each.text for each in tokens[max(0, index - _TOKENS_AROUND) : index]))
        after = _on_one_line("".join(each.text for each in tokens[index + 1 : index + _TOKENS_AROUND]))
        own = END if token.part == "end" else _on_one_line(token.text) or "…"
        before = "…" + before[-_CHARACTERS_BEFORE:] if len(before) > _CHARACTERS_BEFORE else before
        after = after[:_CHARACTERS_AFTER] + "…" if len(after) > _CHARACTERS_AFTER else after
        self._excerpt.update(Content.assemble(before, (own, "bold reverse"), (after, MUTED)))
        self._list.set_options(self._option(each) for each in token.candidates)
        self._list.highlighted = next((at for at, each in enumerate(token.candidates) if each.id == token.id), 0)
        note = "Probabilities are before temperature."
        if token.is_forced:
            note = "Tuffy steered this one, for a tool call or the reasoning."
        elif not token.candidates:
            note = "It is not scored yet. Close this, and use /alternatives."
        self._note.update(Content(f"Token {index + 1:,} of {len(tokens):,}. {note}"))

    def _option(self, candidate: Candidate) -> Option:
        label = f"“{_on_one_line(candidate.label)}”" if candidate.label else f"{END} end the reply"
        row = Content.assemble(
            ("● " if candidate.id == self._tokens[self._index].id else "  ", "$text-primary"),
            Content(label).truncate(_LONGEST_LABEL, ellipsis=True, pad=True),
            f"{_percent(candidate.probability):>7}  ",
            ("━" * round(_BAR_WIDTH * candidate.probability), "$text-primary"),
        )
        return Option(row, id=str(candidate.id))


class ReplyDialog(EditorDialog):
    CSS_PATH = STYLES / "screens" / "tokens.tcss"
    heading = "Edit the reply"
    hint = "esc to cancel"
    BINDINGS = bindings(
        {"ctrl+r": "finish('end')", "ctrl+t": "finish('cursor')", "ctrl+s": "finish('save')"}, priority=True
    )

    def __init__(self, view: ReplyEditor) -> None:
        super().__init__(view.text, view.note)
        self._finish = view.finish

    def contents(self) -> ComposeResult:
        yield from (self._text, self._note)
        with Horizontal(id="buttons"):
            yield Button("Continue (^r)", id="end", variant="primary", compact=True)
            yield Button("Continue from cursor (^t)", id="cursor", compact=True)
            yield Button("Save (^s)", id="save", compact=True)

    def on_mount(self) -> None:
        self._text.move_cursor(self._text.document.end)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.action_finish(event.button.id or "")

    def action_finish(self, how: str) -> None:
        if not self.is_active:
            return
        box = self._text
        try:
            self._finish(
                box.get_text_range((0, 0), box.cursor_location) if how == "cursor" else box.text, how != "save"
            )
        except TuffyError as error:
            self.show_problem(str(error))
        else:
            self.dismiss()
