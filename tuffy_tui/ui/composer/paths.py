"""Looking up the paths that are offered, for `@` and for a command's argument alike."""

import re
from collections.abc import Callable
from contextlib import aclosing
from functools import partial
from typing import TYPE_CHECKING

from tuffy_tui.ui.commands.command import Command
from tuffy_tui.ui.commands.table import COMMANDS
from tuffy_tui.ui.composer.completions import Completion

if TYPE_CHECKING:
    from textual.worker import Worker

    from tuffy_tui.tools.attaching.index import PathIndex
    from tuffy_tui.ui.composer.attacher import Attacher
    from tuffy_tui.ui.screen import ChatScreen

_WITH_ARGUMENT = re.compile(r"""(/([A-Za-z-]+) +(?:--own +)?)@?["']?(.{0,1024})""")


class PathLookup:
    """One query at a time. While `is_looking`, what is in the list may be for an earlier one."""

    def __init__(self, screen: "ChatScreen", attacher: "Attacher") -> None:
        self.is_looking = False
        self._screen, self._attacher = screen, attacher
        self._index: PathIndex | None = None
        self._worker: Worker[None] | None = None
        self._asker: object = None

    def stop(self, asker: object) -> None:
        if self._asker is asker and self._worker:
            self._worker.cancel()
            self._asker, self._worker, self.is_looking = None, None, False
            self._screen.composer.popup.offer(())

    def start(
        self, asker: object, query: str, listed: Callable[[list[str]], list[Completion]], names: str = ""
    ) -> None:
        """`names` is a pattern for the files that are of use. The folder is listed anew when an asker begins."""
        from tuffy_tui.tools.attaching.index import PathIndex

        is_new, folder = self._asker is not asker, self._screen.conductor.runtime.launch.folder
        if self._worker:
            self._worker.cancel()
        if not self._index or self._index.folder != folder:
            self._index, is_new = PathIndex(folder), True
        if is_new and self._index.claim_listing():
            self._attacher.start(self._index.make_listing)
        index = self._index

        def show(paths: list[str], *, is_last: bool) -> None:
            if worker is self._worker:
                self._screen.composer.popup.offer(listed(paths))
                if self.is_looking and (paths or is_last):
                    self.is_looking = False
                    self._attacher.resume()

        async def offer() -> None:
            async with aclosing(index.matches(query, names)) as matches:
                async for paths in matches:
                    self._screen.call_later(show, paths, is_last=False)
            self._screen.call_later(show, paths, is_last=True)

        worker = self._attacher.start(offer)
        self._asker, self._worker, self.is_looking = asker, worker, True


class PathArgument:
    """The argument of a command that takes a path."""

    def __init__(self, screen: "ChatScreen", lookup: PathLookup) -> None:
        self._composer, self._lookup = screen.composer, lookup
        self._line = self._passed_over = ""

    def follow(self) -> bool:
        """Take note of the text. True if paths are being offered for it."""
        line = self._composer.text
        match = _WITH_ARGUMENT.fullmatch(line) if line != self._passed_over else None
        command = COMMANDS.get(match[2].lower()) if match else None
        if not (match and command and command.files):
            self._lookup.stop(self)
            self._line = ""
        elif line != self._line:
            self._line, query = line, match[3].replace("\\ ", " ")
            self._lookup.start(self, query, partial(_completions, command, match[1], query), command.files)
        return bool(self._line)

    def pass_over(self) -> None:
        """The line was put there whole, so Enter runs it as it is."""
        self._passed_over = self._composer.text
        self.follow()

    def forget(self) -> None:
        self._passed_over = ""


def _completions(command: Command, start: str, query: str, paths: list[str]) -> list[Completion]:
    """With nothing typed, Enter still runs the bare command. So it does for a folder, if the command takes one."""
    is_whole = not query or (command.takes_folders and query.endswith("/"))
    as_typed = [Completion((start + query).rstrip(), command.help)] * bool(is_whole and paths)
    spelled = ("./" * (path[0] in "@\"' ") + path for path in paths)
    return as_typed + [Completion(start + path, goes_on=path.endswith("/")) for path in spelled]
