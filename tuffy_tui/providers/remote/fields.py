"""Safe accessors for a server's JSON, in which any field may be absent, null or of another type."""

from typing import Any

Json = dict[str, Any]


def at(value: Any, *path: str | int) -> Any:
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return None
    return value


def text_at(value: Any, *path: str | int) -> str:
    found = at(value, *path)
    return found if isinstance(found, str) else ""


def count_at(value: Any, *path: str | int) -> int:
    found = at(value, *path)
    return int(found) if type(found) in (int, float) and 0 < found < 2**53 else 0


def flag_at(value: Any, *path: str | int) -> bool | None:
    found = at(value, *path)
    return found if isinstance(found, bool) else None


def objects_at(value: Any, *path: str | int) -> list[Json]:
    found = at(value, *path)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def names_at(value: Any, *path: str | int) -> frozenset[str] | None:
    found = at(value, *path)
    return frozenset(each for each in found if isinstance(each, str)) if isinstance(found, list) else None


def amount_at(value: Any, *path: str | int) -> float | None:
    """A sum of money, which some servers write as text."""
    try:
        amount = float(at(value, *path))
    except (TypeError, ValueError, OverflowError):
        return None
    return amount if 0 <= amount < 1e9 else None


def present(**fields: Any) -> Json:
    """The fields that have a value."""
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}
