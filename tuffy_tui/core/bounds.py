"""Limits on input that several modules share. docs/limits.md lists them with the others."""

from contextlib import suppress

LARGEST_CONFIGURATION = 1_000_000
LARGEST_PASTE = 2_000_000
LARGEST_SCHEMA = 200_000
LARGEST_TEMPLATE = 1_000_000
# Of nesting. It is far below Python's recursion limit, so that a parsed value can always be serialised again.
MOST_LEVELS = 100
MOST_MEMORY_TO_DECODE = 1_500_000_000
PASTE_TOO_LARGE = f"Nothing was pasted: a paste can have {LARGEST_PASTE:,} characters at most. Paste a part of it."


def bound_own_memory() -> None:
    """Limit the memory of a child process that decodes a file, since a small file can expand to gigabytes."""
    with suppress(ImportError, OSError, ValueError):  # Windows has no such limit, and macOS may refuse it.
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY_TO_DECODE, MOST_MEMORY_TO_DECODE))


def nests_too_deeply(value: object) -> bool:
    """Whether lists and objects lie more than `MOST_LEVELS` deep in a value that was read as JSON."""
    level = [value]
    for _ in range(MOST_LEVELS + 1):
        containers = [
            each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list)
        ]
        if not containers:
            return False
        level = [inner for container in containers for inner in container]
    return True
