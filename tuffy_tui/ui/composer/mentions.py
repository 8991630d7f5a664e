"""`@path` in the text: offering paths for the one that is being typed, and noticing those that are finished."""

from collections.abc import Callable
from functools import partial
from itertools import islice

from tuffy_tui.app.commands.command import Completion
from tuffy_tui.core.mentions import Mention, as_mention, mentions_in
from tuffy_tui.text.formatting import printable
from tuffy_tui.ui.base_screen import BaseChatScreen
from tuffy_tui.ui.composer.paths import PathLookup

_MOST_RESOURCES = 50


class Mentions:
    def __init__(
        self,
        screen: BaseChatScreen,
        lookup: PathLookup,
        attach: Callable[[str], None],
        attach_if_a_file: Callable[[str, bool], None],
    ) -> None:
        self._screen, self._composer, self._lookup = screen, screen.composer, lookup
        self._attach, self._attach_if_a_file = attach, attach_if_a_file
        self._typing: Mention | None = None
        self._dismissed: Mention | None = None
        self._seen: set[str] = set()

    @property
    def is_looking(self) -> bool:
        return self._typing is not None and self._lookup.is_looking

    def follow(self, *, is_pasted: bool = False) -> bool:
        """Attach finished mentions, and offer paths for the one at the cursor. True if there is such a one."""
        mentions = self._mentions()
        typing = self._at_cursor(mentions)
        self._dismissed = self._dismissed if self._dismissed in mentions else None
        if is_pasted and typing and not (self._typing and self._typing[:2] == typing[:2]):
            self._dismissed = typing  # Its @ came with the paste, so nobody is asking for a list.
        typing = None if typing == self._dismissed else typing
        finished = dict.fromkeys(each.path for each in mentions if each != typing and each.path)
        for path in finished:
            if path not in self._seen:
                self._attach_if_a_file(path, is_pasted)
        self._seen = set(finished)
        if typing != self._typing:
            self._look_up(typing)
        return typing is not None

    def skip(self) -> None:
        """Treat the text's mentions as handled. It was set as a whole, and its files were attached before."""
        mentions = self._mentions()
        self._seen, self._dismissed = {each.path for each in mentions}, self._at_cursor(mentions)

    def dismiss(self, *, attaches: bool) -> None:
        if self._typing:
            self._dismissed = self._typing
            if not attaches:
                self._seen.add(self._typing.path)
            self.follow()

    def accept(self) -> bool:
        chosen, mention, composer = self._composer.popup.chosen, self._typing, self._composer
        if not (chosen and mention):
            return False
        has_space = composer.document.get_line(mention.row)[mention.end :].startswith(" ")
        # A folder is looked into, unless it is the one that has been typed.
        is_final = not chosen.line.endswith("/") or chosen.line == mention.path
        end = mention.end + (has_space and is_final)
        composer.history.checkpoint()
        edit = composer.replace(
            as_mention(printable(chosen.line), is_final=is_final), (mention.row, mention.start), (mention.row, end)
        )
        composer.move_cursor(edit.end_location)
        if is_final:
            self._seen.add(chosen.line)
            self._attach(chosen.line)
        self.follow()
        return True

    def _mentions(self) -> list[Mention]:
        composer = self._composer
        return mentions_in(composer.document.lines) if "@" in composer.text and composer.takes_mentions else []

    def _at_cursor(self, mentions: list[Mention]) -> Mention | None:
        row, column = self._composer.cursor_location
        for each in mentions:
            if each.row == row and each.start < column <= each.end and not each.is_closed:
                return each
        return None

    def _look_up(self, mention: Mention | None) -> None:
        self._typing = mention
        if mention:
            self._lookup.start(self, mention.path, partial(self._completions, mention.path))
        else:
            self._lookup.stop(self)

    def _completions(self, typed: str, paths: list[str]) -> list[Completion]:
        """The collections that start so, or the folder that has been typed, then paths, then MCP resources."""
        if "*" in typed:
            return []
        chat, wanted = self._screen.chat, typed.casefold()
        names = (it.name for it in chat.services.document_sets.collections if it.name.casefold().startswith(wanted))
        first = {typed: "the whole folder"} if typed.endswith("/") and paths else dict.fromkeys(names, "collection")
        found = (each for each in chat.project.mcp.resources.items() if wanted in " ".join(each).casefold())
        resources = dict(sorted(islice(found, _MOST_RESOURCES), key=lambda each: each[0] != typed))
        offered = dict.fromkeys([*first, *resources, *paths] if ":" in typed else [*first, *paths, *resources])
        return [Completion(path, first.get(path) or resources.get(path, ""), is_a_path=True) for path in offered]
