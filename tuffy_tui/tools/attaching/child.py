"""Listing a folder in a child process, since a `.gitignore` pattern can hold the GIL indefinitely."""

import faulthandler
import json
import os
import sys
from collections.abc import AsyncGenerator, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

from tuffy_tui.core.children import child_process, module_command

MOST_PATHS = 100_000
_PATHS_IN_A_ROW = 500
_LONGEST_ROW = 2**26


async def rows_from(path: Path, seconds: float) -> AsyncGenerator[list[Any], None]:
    """Start the child and yield its rows as they come. The last is `["end"]` unless it timed out or crashed."""
    command = module_command(__name__, path, seconds)
    async with child_process(command, stdin=DEVNULL, stderr=DEVNULL, limit=_LONGEST_ROW) as child:
        assert child.stdout
        with suppress(ValueError):  # A row was cut off, or is over the limit.
            async for row in child.stdout:
                yield json.loads(row)
        if child.stdout.at_eof():  # It is exiting, and a kill now could race with asyncio to reap it.
            await child.wait()


def _paths(folder: Path) -> Iterator[list[object]]:
    from tuffy_tui.core.walking import walk

    def name(entry: os.DirEntry[str]) -> str:
        return Path(entry.path).relative_to(folder).as_posix() + "/" * entry.is_dir(follow_symlinks=False)

    names = map(name, islice(walk(folder, folder), MOST_PATHS))
    while batch := list(islice(names, _PATHS_IN_A_ROW)):
        yield ["paths", batch]


def main() -> None:
    path, seconds = sys.argv[1:]
    # This watchdog needs neither the GIL nor a living parent.
    faulthandler.dump_traceback_later(float(seconds), exit=True)
    for row in _paths(Path(path)):
        print(json.dumps(row), flush=True)
    print(json.dumps(["end"]), flush=True)


if __name__ == "__main__":
    main()
