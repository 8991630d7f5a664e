"""Matching commands against the entries of `shell_allow` and `shell_deny`."""

import re
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from tuffy_tui.tools.shell.programs import Command
from tuffy_tui.tools.shell.words import Word


@lru_cache(256)
def _patterns(entry: str) -> tuple[str, ...]:
    entry = re.sub(r"\s", " ", entry)  # A no-break space, copied from a web page, would leave a rule matching nothing.
    try:
        patterns = shlex.split(entry)
    except ValueError:
        patterns = entry.split()
    # An entry is a prefix anyway.
    return tuple(patterns[:-1] if patterns[1:] and patterns[-1] == "*" else patterns)


def allows(entry: str, command: Command) -> bool:
    patterns, words = _patterns(entry), [command.words[0].text, *command.arguments]
    if not 0 < len(patterns) <= len(words):
        return False
    if command.is_standard and "/" not in patterns[0]:
        words[0] = command.name
    return all(map(fnmatchcase, words, patterns))


def denies(entry: str, command: Command, *, perhaps: bool = False) -> bool:
    """Whether a deny entry matches. Looser than `allows`: the program may be in any folder, and options anywhere.

    With `perhaps`, a word whose value is not yet known matches anything.
    """
    patterns = _patterns(entry)
    if not patterns or not fnmatchcase(command.name.lower(), patterns[0].rpartition("/")[2].lower()):
        return False
    words = command.words[1:]
    is_open = perhaps and any(not word.is_known or word.glob for word in words)
    has_options = all(_has_option(command.arguments, each) for each in patterns[1:] if each.startswith("-"))
    operands = [pattern for pattern in patterns[1:] if not pattern.startswith("-")]
    return (has_options or is_open) and _has_operands(words, operands, perhaps)


def _has_option(arguments: list[str], pattern: str) -> bool:
    if any(fnmatchcase(text, pattern) or text.startswith(f"{pattern}=") for text in arguments):
        return True
    letters = "".join(text[1:] for text in arguments if text.startswith("-") and not text.startswith("--"))
    return pattern[1:].isalpha() and set(pattern[1:]) <= set(letters)


def _has_operands(words: Sequence[Word], patterns: list[str], perhaps: bool) -> bool:
    follows_option = False
    for word in words:
        if not patterns or (perhaps and (not word.is_known or fnmatchcase(patterns[0], word.glob))):
            return True
        if fnmatchcase(word.text, patterns[0]):
            patterns = patterns[1:]
        elif not follows_option and not word.text.startswith("-"):
            return False
        follows_option = word.text.startswith("-")
    return not patterns
