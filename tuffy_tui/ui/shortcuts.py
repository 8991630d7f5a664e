"""The chat screen's keys: keeping them as config.toml says, doing what they stand for, and the row of hints."""

from typing import TYPE_CHECKING

from textual.content import Content

from tuffy_tui.core.errors import UsageError
from tuffy_tui.ui.commands.agent import next_mode
from tuffy_tui.ui.commands.table import COMMANDS
from tuffy_tui.ui.keymap import KEYS, Bound
from tuffy_tui.ui.widgets import MUTED, TextButton
from tuffy_tui.ui.workers import start_worker

if TYPE_CHECKING:
    from tuffy_tui.ui.screen import ChatScreen

_HINTS = {
    "new": "New",
    "resume": "Sessions",
    "model": "Models",
    "palette": "Commands",
    "dictate": "Talk",
    "help": "Help",
    "sidebar": "Sidebar",
}
_SCROLLS = {"page_up": "page_up", "page_down": "page_down", "top": "home", "bottom": "end"}


class Shortcuts:
    def __init__(self, screen: "ChatScreen") -> None:
        self._screen = screen
        self._wishes: Bound | None = None
        self._untold: list[UsageError] = []
        self._hints: dict[str, TextButton] = {}
        self.follow_settings()

    def hints(self) -> list[TextButton]:
        for action, label in _HINTS.items():
            line = f"/{action}" if action in COMMANDS else action
            self._hints[action] = TextButton(_hint(action), line, id=f"hint-{label.lower()}")
        return list(self._hints.values())

    def follow_settings(self) -> None:
        conductor = self._screen.conductor
        if (wishes := conductor.runtime.settings.keys) != self._wishes:
            self._wishes = wishes
            self._untold = KEYS.bind({name: command.key for name, command in COMMANDS.items()}, wishes)
            for action, button in self._hints.items():
                button.show(_hint(action))
        if self._untold and conductor.has_started:
            conductor.report(self._untold)
            self._untold = []

    def perform(self, action: str) -> bool:
        """False for what is not the screen's to do."""
        screen = self._screen
        if action in _SCROLLS:
            page = screen.asker.panel.page if screen.asker.panel else None
            (page if page and page.max_scroll_y else screen.transcript).jump(_SCROLLS[action])
        elif action == "unfold":
            screen.feed.toggle_folds()
        elif action == "next_mode" and not screen.asker.panel:  # The panel hides the rule that shows the mode.
            start_worker(screen, next_mode, screen.conductor)
        elif action == "palette":
            screen.app.action_command_palette()
        elif action in COMMANDS:
            screen.action_command(f"/{action}")
        else:
            return False
        return True


def _hint(action: str) -> Content:
    key = next(iter(KEYS.labels(action)), "")
    short = f"^{key[5:].lower()}" if key.startswith("Ctrl+") and len(key) == 6 else key
    return Content.assemble(f"{short} ".lstrip(), (_HINTS[action], MUTED))
