"""The list that floats above the composer while a command or a path is typed."""

from collections.abc import Sequence

from textual.content import Content
from textual.widgets import OptionList

from tuffy_tui.app.commands.command import Completion
from tuffy_tui.text.formatting import printable
from tuffy_tui.ui.widgets import MUTED


class Completions(OptionList, can_focus=False):
    def __init__(self) -> None:
        super().__init__(compact=True)
        self._choices: Sequence[Completion] = ()

    @property
    def chosen(self) -> Completion | None:
        return self._choices[self.highlighted or 0] if self._choices else None

    def first_besides(self, line: str) -> Completion | None:
        """The first choice other than `line`, starting at the highlighted one."""
        return next((choice for choice in self._choices[self.highlighted or 0 :] if choice.line != line), None)

    def offer(self, choices: Sequence[Completion]) -> None:
        if list(choices) == list(self._choices):
            return
        picked = self.chosen if self.highlighted else None
        self._choices = choices
        self.display = bool(choices)
        width = max((len(choice.line) for choice in choices), default=0) + 2
        self.set_options(
            Content.assemble(printable(choice.line).replace("\n", "␊").ljust(width), (choice.help, MUTED))
            for choice in choices
        )
        self.highlighted = choices.index(picked) if picked and picked in choices else 0 if choices else None
