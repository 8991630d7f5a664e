"""Programs that run other commands, and where to find those in their arguments."""

import re
from itertools import takewhile
from typing import NamedTuple

from tuffy_tui.tools.shell.programs import Command, is_harmless_variable
from tuffy_tui.tools.shell.words import Word, texts

# For each, the letters of its options without a value and with one.
_PREFIXES = {
    "env": ("i0v", "uC"),
    "sudo": ("AbEHknPS", "CDghpRTu"),
    "doas": ("n", "u"),
    "xargs": ("0oprtx", "adEILnPs"),
    "timeout": ("v", "ks"),
    "nice": ("0123456789", "n"),
    "ionice": ("t", "cn"),
    "stdbuf": ("", "eio"),
    "time": ("apv", "fo"),
    "exec": ("cl", "a"),
    "command": ("p", ""),
    "setsid": ("cfw", ""),
    **dict.fromkeys(("builtin", "nohup", "busybox"), ("", "")),
}
_ALWAYS_TRANSPARENT = {"timeout", "nice", "stdbuf"}
_TRANSPARENT_WITHOUT_OPTIONS = {"env", "time", "exec", "command", "builtin", "nohup"}
_SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "ash"}
_OPAQUE = {"su", "watch", "parallel", "flock", "script", "trap", "alias", "hash", "coproc", "fish", "csh", "tcsh"}
_RUNNERS = {"npx", "bunx", "uvx", "strace", "ltrace", "chroot", "unshare", "nsenter", "taskset", "chrt", "pkexec"}
_UNKNOWN = Word("…", is_known=False)


class Wrapped(NamedTuple):
    """What a wrapper runs: `commands`, or shell `source`. Any of the words in `suspects` may start another command.

    A transparent wrapper adds nothing to what those do.
    """

    commands: tuple[tuple[Word, ...], ...] = ()
    source: str = ""
    suspects: tuple[Word, ...] = ()
    is_transparent: bool = False
    is_opaque: bool = False


def unwrap(command: Command) -> Wrapped:
    name, arguments = command.name, command.words[1:]
    if name == "command" and command.arguments[:1] in (["-v"], ["-V"]):
        return Wrapped(is_transparent=command.is_standard)
    if name in _PREFIXES:
        return _after_options(command)
    if name in _SHELLS:
        return _in_shell(command)
    if name == "eval":
        is_literal = all(word.is_known and not word.glob for word in arguments) and command.arguments[:1] != ["--"]
        return (
            Wrapped(source=" ".join(command.arguments), is_transparent=True) if is_literal else Wrapped(is_opaque=True)
        )
    if name == "find":
        starts = [at + 1 for at, word in enumerate(arguments) if re.fullmatch(r"-(exec|ok)(dir)?", word.text)]
        actions = (takewhile(lambda word: word.text not in (";", "+"), arguments[start:]) for start in starts)
        return Wrapped(tuple(_filled(tuple(action), "{}") for action in actions))
    if name in _RUNNERS or command.arguments[:1] in (["run"], ["exec"]):
        return Wrapped(suspects=arguments if name in _RUNNERS else arguments[1:])
    return Wrapped(is_opaque=name in _OPAQUE)


def _filled(words: tuple[Word, ...], placeholder: str) -> tuple[Word, ...]:
    return tuple(word._replace(is_known=False) if placeholder in word.text else word for word in words)


def _after_options(command: Command) -> Wrapped:
    name, rest = command.name, list(command.words[1:])
    flags, valued = _PREFIXES[name]
    options: dict[str, str] = {}
    while rest and rest[0].text.startswith("-") and (option := rest.pop(0).text) != "--":
        letters = option[1:].lstrip(flags)
        if letters and letters[0] not in valued:
            return Wrapped(is_opaque=True)
        options[letters[:1]] = letters[1:] or (rest.pop(0).text if letters and rest else "")
    is_transparent = name in _ALWAYS_TRANSPARENT or (name in _TRANSPARENT_WITHOUT_OPTIONS and not options)
    while rest and "=" in rest[0].text:
        is_transparent &= is_harmless_variable(rest.pop(0).text.partition("=")[0])
    inner = tuple(rest[1:] if name == "timeout" else rest)
    is_literal = all(word.is_known and not word.glob for word in command.words[: len(command.words) - len(inner)])
    if name == "xargs" and inner:
        inner = _filled(inner, options["I"]) if "I" in options else (*inner, _UNKNOWN)
    # After `time`, the grammar reads a loop or a group as plain words.
    is_compound = texts(inner[:1]) in (["{"], ["!"], ["for"], ["while"], ["until"], ["if"])
    is_transparent &= is_literal and command.is_standard and bool(inner)
    return Wrapped((inner,), is_transparent=is_transparent, is_opaque=is_compound)


def _in_shell(command: Command) -> Wrapped:
    options = list(takewhile(lambda text: text.startswith(("-", "+")) or text == "pipefail", command.arguments))
    operands = command.words[1 + len(options) :]
    letters = "".join(option[1:] for option in options if option != "pipefail")
    if not operands or not operands[0].is_known or operands[0].glob or set(letters) - set("ceuxlo"):
        return Wrapped(is_opaque=command.arguments != ["--version"])
    sets_other_option = letters.count("o") > options.count("pipefail")
    if "c" not in letters:
        return Wrapped(is_opaque=operands[0].text.startswith("/dev/") or sets_other_option)
    is_transparent = command.is_standard and command.name in ("sh", "bash", "dash") and "l" not in letters
    return Wrapped(source=operands[0].text, is_transparent=is_transparent, is_opaque=sets_other_option)
