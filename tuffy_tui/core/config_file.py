"""Adding to config.toml, and leaving all that the user wrote as it is."""

import codecs
import json
import tomllib
from collections.abc import Mapping
from pathlib import Path

from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.paths import abbreviated, write_whole
from tuffy_tui.core.text import decode_file, encodable


def add_preset(path: Path, name: str, values: Mapping[str, str | None]) -> None:
    from filelock import FileLock

    lines = [f"[models.{name if name.replace('-', '_').isidentifier() and name.isascii() else _quoted(name)}]"]
    lines += (f"{key} = {_quoted(value)}" for key, value in values.items() if value)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):
            data, mode = (path.read_bytes(), path.stat().st_mode & 0o777) if path.exists() else (b"", 0o600)
            text = "\n\n".join(filter(None, [decode_file(data).rstrip("\n"), "\n".join(lines)])) + "\n"
            tomllib.loads(text)
            mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
            write_whole(path, mark + text.replace("\n", "\r\n" if b"\r" in data else "\n").encode(), mode)
    except tomllib.TOMLDecodeError as error:
        cause = f"The preset cannot be added to {abbreviated(path)}: {error}."
        raise UsageError(cause, "Mend the file, or choose another name. It was not changed.") from error
    except OSError as error:
        cause = f"{abbreviated(path)} cannot be written: {error.strerror}."
        raise UsageError(cause, "Check its permissions, and the free disk space.") from error


def _quoted(text: str) -> str:
    return json.dumps(encodable(text), ensure_ascii=False).replace("\x7f", "\\u007f")
