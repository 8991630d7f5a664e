"""Checking the `[keys]` of config.toml."""

import re

from tuffy_tui.config.settings import suggestion
from tuffy_tui.core.errors import UsageError
from tuffy_tui.ui.key_names import Bound, spelled

_MODIFIERS = ("alt", "ctrl", "shift", "super")  # In the order in which Textual names them.
_MOVES = ("up", "down", "left", "right", "home", "end")
_NAMED = (*_MOVES, "pageup", "pagedown", "insert", "delete", "backspace", "enter", "tab", "space", "escape")
_OTHER_NAMES = {
    "control": "ctrl",
    "option": "alt",
    "opt": "alt",
    "meta": "alt",
    "cmd": "super",
    "command": "super",
    "pgup": "pageup",
    "pgdn": "pagedown",
    "return": "enter",
    "esc": "escape",
    "del": "delete",
    "ins": "insert",
}
_FIXED = {
    **dict.fromkeys(("escape", "ctrl+c"), "always stops what is running"),
    **dict.fromkeys((*_MOVES, "backspace", "delete", "tab", "ctrl+z"), "is needed for editing"),
    "ctrl+m": "is the same as Enter to a terminal",
    "ctrl+i": "is the same as Tab to a terminal",
    "ctrl+h": "is the same as Backspace to a terminal",
    "alt+b": "is the same as Ctrl+Left to a terminal",
    "alt+f": "is the same as Ctrl+Right to a terminal",
}
_YIELDING = ("dictate", "answer")  # Their usual keys are ones that people have given to other actions.
_EXAMPLES = 'Write it like "ctrl+t", "alt+up" or "f9".'


def rebound(usual: Bound, wishes: Bound) -> tuple[Bound, list[UsageError]]:
    """An action whose line has any fault keeps its usual keys."""
    granted, problems = {}, []
    for action, keys in wishes.items():
        try:
            granted[action] = _checked(action, [_key(each) for each in keys], usual)
        except UsageError as error:
            problems.append(error)
    wished = {key for keys in granted.values() for key in keys}
    usual = {**usual, **{action: [key for key in usual[action] if key not in wished] for action in _YIELDING}}
    # Taking one wish back can make another clash, with the key that the first had given up.
    while clash := _clash({**usual, **granted}, list(granted)):
        action, key, owner = clash
        remedy = f"Give {action} another key, or move {owner} too. {owner} = [] leaves it with none."
        problems.append(UsageError(f"{action} cannot have {spelled(key)}, which is the key of {owner}.", remedy))
        del granted[action]
    return {**usual, **granted}, [UsageError(f"[keys] in config.toml: {each.cause}", each.remedy) for each in problems]


def _checked(action: str, keys: list[str], usual: Bound) -> tuple[str, ...]:
    if action not in usual:
        remedy = suggestion(action, list(usual)) or f"The actions are {', '.join(sorted(usual))}."
        raise UsageError(f"there is no action {action}.", remedy)
    if action == "send" and not keys:
        raise UsageError("send needs a key.", _EXAMPLES)
    for key in keys:
        reason = _FIXED.get(key)
        if re.fullmatch(r"(shift\+)?(.|space)", key):
            reason = "types a character"
        elif key == "enter" and action not in ("send", "newline"):
            reason = "can only be send or newline"
        if reason:
            raise UsageError(f"{action} cannot have {spelled(key)}, which {reason}.", _EXAMPLES)
    return tuple(dict.fromkeys(keys))


def _key(written: str) -> str:
    parts = re.split(r"[+-]", re.sub(r"[\s_]", "", re.sub(r"^\^", "ctrl+", written.strip().lower())))
    *modifiers, name = (_OTHER_NAMES.get(part, part) for part in parts)
    if set(modifiers) - set(_MODIFIERS) or not (name in _NAMED or re.fullmatch(r"[a-z0-9]|f([1-9]|1\d|2[0-4])", name)):
        raise UsageError(f"{written} is not a key that can be bound.", _EXAMPLES)
    return "+".join([*(each for each in _MODIFIERS if each in modifiers), name])


def _clash(bound: Bound, wished: list[str]) -> tuple[str, str, str] | None:
    """The last wish for a key that another action has, with that key and that action."""
    for action in reversed(wished):
        for owner, keys in bound.items():
            if owner != action and (shared := [key for key in bound[action] if key in keys]):
                return action, shared[0], owner
    return None
