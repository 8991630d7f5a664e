"""Which key does what. A slash command's name is an action too, and its usual key is in the table of commands."""

from collections.abc import Mapping

from tuffy_tui.core.errors import UsageError
from tuffy_tui.ui.key_names import Bound, spelled

ACTIONS: Bound = {
    "send": ("enter",),
    "newline": ("ctrl+j", "shift+enter", "alt+enter"),
    "palette": ("ctrl+p",),
    "unfold": ("ctrl+o",),
    "next_mode": ("shift+tab",),
    "page_up": ("pageup",),
    "page_down": ("pagedown",),
    "top": ("ctrl+home",),
    "bottom": ("ctrl+end",),
}


class Keymap:
    def __init__(self) -> None:
        self._keys: Bound = ACTIONS
        self._actions: dict[str, str] = {}

    def bind(self, commands: Mapping[str, str], wishes: Bound) -> list[UsageError]:
        """`commands` has each one's usual key, if any. A wish that cannot be met is left out, and explained."""
        self._keys = {name: (key,) * bool(key) for name, key in commands.items()} | dict(ACTIONS)
        problems: list[UsageError] = []
        if wishes:
            from tuffy_tui.ui.key_rules import rebound

            self._keys, problems = rebound(self._keys, wishes)
        self._actions = {key: action for action, keys in self._keys.items() for key in keys}
        return problems

    def action(self, key: str) -> str:
        return self._actions.get(key, "")

    def labels(self, action: str) -> list[str]:
        return [spelled(key) for key in self._keys.get(action, ())]

    def label(self, action: str) -> str:
        """Its first key. For a command that has none, what to type."""
        return next(iter(self.labels(action)), "" if action in ACTIONS else f"/{action}")


KEYS = Keymap()  # A process has one keyboard, and hints all over the app name its keys.
