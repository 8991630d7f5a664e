"""Edits config.toml, and keeps the user's other values, comments and layout."""

import codecs
import json
import os
import re
import tomllib
from collections.abc import Callable, Mapping, MutableMapping
from pathlib import Path
from typing import Any

from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.paths import abbreviated, write_whole
from tuffy_tui.text.encoding import decode_file
from tuffy_tui.text.formatting import encodable

_LOCK_TIMEOUT_SECONDS = 20


def dotted(*parts: str) -> str:
    """A key for `set_values`, from names that may hold dots or spaces, as a model's can."""
    return ".".join(part if re.fullmatch(r"[A-Za-z0-9_-]+", part) else _quoted(part) for part in parts)


def add_preset(path: Path, name: str, values: Mapping[str, str | None]) -> None:
    lines = [f"[{dotted('models', name)}]", *(f"{key} = {_quoted(value)}" for key, value in values.items() if value)]
    try:
        _rewrite(path, lambda text: "\n\n".join(filter(None, [text.rstrip("\n"), "\n".join(lines)])) + "\n")
    except tomllib.TOMLDecodeError as error:
        cause = f"The preset cannot be added to {abbreviated(path)}: {error}."
        raise UsageError(cause, "Mend the file, or choose another name. It was not changed.") from error


def set_values(path: Path, changes: Mapping[str, object | None]) -> None:
    """Set values by dotted key, such as `sampling.temperature`. `None` removes one. It blocks on the disk."""
    from tomlkit.exceptions import TOMLKitError

    def change(text: str) -> str:
        for key, value in changes.items():
            text = _with_value(text, _parts(key), value)
        return text

    try:
        _rewrite(path, change)
    except (ValueError, TOMLKitError, RecursionError) as error:
        cause = f"The setting cannot be saved in {abbreviated(path)}: {error}."
        raise UsageError(cause, "Mend the file, and try again. It was not changed.") from error


def _rewrite(path: Path, change: Callable[[str], str]) -> None:
    from filelock import FileLock

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock"), timeout=_LOCK_TIMEOUT_SECONDS):
            data, mode = (path.read_bytes(), path.stat().st_mode & 0o777) if path.exists() else (b"", 0o600)
            before = decode_file(data)
            if (text := change(before)) == before:
                return
            tomllib.loads(text)
            # It is always written as UTF-8, the one encoding that TOML allows.
            has_bom = data.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            text = text.replace("\n", "\r\n" if b"\r" in data else "\n")
            write_whole(path, text.encode("utf-8-sig" if has_bom else "utf-8"), mode)
    except OSError as error:
        cause = f"{abbreviated(path)} cannot be written: {error.strerror or 'another program holds it'}."
        raise UsageError(cause, "Check its permissions, and the free disk space.") from error


def _parts(key: str) -> list[str]:
    parts, nest = [], tomllib.loads(f"{key} = 0")
    while nest:
        [(part, nest)] = nest.items()
        parts.append(part)
    return parts


def _with_value(text: str, parts: list[str], value: object | None) -> str:
    import tomlkit

    wanted, document = tomllib.loads(text), tomlkit.parse(text)
    *tables, name = parts
    plain: Any = wanted
    table: Any = document
    for depth, part in enumerate(tables, 1):
        if part not in plain:
            if value is None:
                return text
            is_inline = isinstance(table, tomlkit.items.InlineTable)
            plain[part], table[part] = {}, tomlkit.inline_table() if is_inline else tomlkit.table(depth < len(tables))
        plain, table = plain[part], table[part]
        if not isinstance(plain, dict):
            raise ValueError(f"{part} is not a table")
    if value is None:
        if plain.pop(name, None) is None:
            return text
        changed = _without(document, table, name)
    else:
        value = list(value) if isinstance(value, tuple) else encodable(value) if isinstance(value, str) else value
        if repr(plain.get(name)) == repr(value):
            return text
        is_new, plain[name], table[name] = name not in plain, value, _item(value)
        changed = _above_comments(text, document.as_string()) if is_new else document.as_string()
    # tomlkit can put a key under the wrong heading in a file that mixes dotted keys and tables.
    if _pruned(tomllib.loads(changed)) != _pruned(wanted):
        raise ValueError(f"{dotted(*parts)} has to be set by hand in a file that is laid out like this one")
    return changed


def _above_comments(before: str, after: str) -> str:
    """Move a new line above the next table's comment. tomlkit adds it between that comment and its heading."""
    for heading in re.finditer(r"(?m)^((?:[ \t]*\n)*(?:[ \t]*#.*\n)+)[ \t]*\[", before):
        head, tail = before[: heading.end(1)], before[heading.end(1) :]
        if after.startswith(head) and after.endswith(tail) and (added := after[len(head) : -len(tail)].strip("\n")):
            gap = "" if heading[1].startswith("\n") else "\n"
            return f"{before[: heading.start()]}{added}\n{gap}{before[heading.start() :]}"
    return after


def _without(document: Any, table: MutableMapping[str, Any], name: str) -> str:
    """The document's text without a key. A comment at the end of its line stays, on a line of its own."""
    item = table.item(name) if hasattr(table, "item") else table[name]
    if isinstance(item, dict) or not getattr(getattr(item, "trivia", None), "comment", ""):
        del table[name]
        return str(document.as_string())
    table[name] = token = os.urandom(8).hex()
    return re.sub(rf'(?m)^([ \t]*).*"{token}"[ \t]*', r"\1", document.as_string())


def _item(value: object) -> object:
    import tomlkit

    if not isinstance(value, str):
        return value
    if "\n" in value and value.replace("\n", "").isprintable() and '"""' not in value:
        return tomlkit.value('"""\n' + re.sub(r'\\|"\Z', r"\\\g<0>", value) + '"""')
    return tomlkit.value(_quoted(value))


def _pruned(value: object) -> object:
    """A document for comparing: no empty tables, which depend on the layout, and values as text, since nan != nan."""
    if not isinstance(value, dict):
        return repr(value)
    return {key: inner for key, each in value.items() if (inner := _pruned(each)) != {}}


def _quoted(text: str) -> str:
    return json.dumps(encodable(text), ensure_ascii=False).replace("\x7f", "\\u007f")
