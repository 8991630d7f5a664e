"""Reads values from untrusted JSON, in which any field can be absent, null or of the wrong type."""

import hashlib
import json
import time
from contextlib import suppress
from datetime import datetime
from typing import Any

from tuffy_tui.store.transfer.records import Record
from tuffy_tui.text.formatting import encodable

_YEAR_5000 = 1e11


def text(value: object) -> str:
    return encodable(value) if isinstance(value, str) else ""


def keyword(value: object) -> str:
    """A keyword such as a role, in lower case."""
    return text(value).strip().lower()


def record(value: object) -> Record:
    return value if isinstance(value, dict) else {}


def items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def name(value: object) -> str:
    """An id as text. Some apps write ids as numbers."""
    return str(value) if type(value) is int else text(value)


def timestamp(value: object, default: float) -> float:
    """Parse seconds, milliseconds or ISO 8601. A future time becomes now, or its chat would always be listed first."""
    with suppress(ValueError, TypeError, OverflowError, OSError):
        try:
            seconds = float(value)  # type: ignore[arg-type]
        except ValueError:
            seconds = datetime.fromisoformat(text(value)).timestamp()
        if seconds > 0:
            return min(seconds / 1000 if seconds > _YEAR_5000 else seconds, time.time())
    return default


def arguments(value: object) -> str:
    """A call's arguments, as a JSON object's text."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        return text(value)
    wrapped = value if isinstance(value, dict) else {"input": value} if value else {}
    return text(json.dumps(wrapped, ensure_ascii=False))


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(str.strip, texts))


def derived_id(*parts: str) -> str:
    """An id that depends only on `parts`, so that a second import finds what the first one added."""
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]
