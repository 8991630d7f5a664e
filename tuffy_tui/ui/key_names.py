"""Keys as the user sees them written."""

from collections.abc import Mapping, Sequence

Bound = Mapping[str, Sequence[str]]


_SHORT_NAMES = {"Pageup": "PgUp", "Pagedown": "PgDn"}


def spelled(key: str) -> str:
    return "+".join(_SHORT_NAMES.get(part, part) for part in key.title().split("+"))
