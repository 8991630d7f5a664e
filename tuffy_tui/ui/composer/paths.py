"""Looking up the paths that are offered, for `@` and for a command's argument alike."""

import re
from collections.abc import Callable
from contextlib import aclosing
from functools import partial
from typing import TYPE_CHECKING, Any

from tuffy_tui.app.commands.command import Command, Completion
from tuffy_tui.ui.base_screen import BaseChatScreen
from tuffy_tui.ui.composer.pending import AttachmentQueue

if TYPE_CHECKING:
    from textual.worker import Worker

    from tuffy_tui.tools.attaching.index import PathIndex

_WITH_ARGUMENT = re.compile(r"""(/([A-Za-z-]+) +(?:--own +)?)@?["']?(.{0,1024})""")


class PathLookup:
    """One query at a time. While `is_looking`, what is in the list may be for an earlier one."""

    def __init__(self, screen: BaseChatScreen, queue: AttachmentQueue) -> None:
        self.is_looking = False
        self._screen, self._queue = screen, queue
        self._index: PathIndex | None = None
        self._worker: Worker[None] | None = None
        self._owner: object = None

    def stop(self, owner: object) -> None:
        if self._owner is owner and self._worker:
            self._worker.cancel()
            self._owner, self._worker, self.is_looking = None, None, False
            self._screen.composer.popup.offer(())

    def start(
        self, owner: object, query: str, listed: Callable[[list[str]], list[Completion]], names: str = ""
    ) -> None:
        """`names` is a pattern for the files that are of use. The folder is listed anew when an asker begins."""
        from tuffy_tui.tools.attaching.index import PathIndex

        is_new, folder = self._owner is not owner, self._screen.chat.config.launch.folder
        if self._worker:
            self._worker.cancel()
        if not self._index or self._index.folder != folder:
            self._index, is_new = PathIndex(folder), True
        if is_new and self._index.claim_listing():
            self._queue.start(self._index.make_listing)
        index = self._index

        def show(paths: list[str], *, is_last: bool) -> None:
            if worker is self._worker:
                self._screen.composer.popup.offer(listed(paths))
                if self.is_looking and (paths or is_last):
                    self.is_looking = False
                    self._queue.resume()

        async def offer() -> None:
            async with aclosing(index.matches(query, names)) as matches:
                async for paths in matches:
                    self._screen.call_later(show, paths, is_last=False)
            self._screen.call_later(show, paths, is_last=True)

        worker = self._queue.start(offer)
        self._owner, self._worker, self.is_looking = owner, worker, True


class PathArgument:
    """The argument of a command that takes a path."""

    def __init__(self, screen: BaseChatScreen, lookup: PathLookup) -> None:
        self._composer, self._lookup, self._commands = screen.composer, lookup, screen.commands
        self._line = self._passed_over = ""

    def follow(self) -> bool:
        """Take note of the text. True if paths are being offered for it."""
        line = self._composer.text
        match = _WITH_ARGUMENT.fullmatch(line) if line != self._passed_over else None
        command = self._commands.get(match[2].lower()) if match else None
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


def _completions(command: Command[Any], start: str, query: str, paths: list[str]) -> list[Completion]:
    """With nothing typed, Enter still runs the bare command. So it does for a folder, if the command takes one."""
    is_whole = not query or (command.takes_folders and query.endswith("/"))
    as_typed = [Completion((start + query).rstrip(), command.help)] * bool(is_whole and paths)
    spelled = ("./" * (path[0] in "@\"' ") + path for path in paths)
    return as_typed + [Completion(start + path, goes_on=path.endswith("/")) for path in spelled]
