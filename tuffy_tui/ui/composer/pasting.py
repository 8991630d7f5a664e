"""Pastes: a short one goes into the box, and a long one becomes an attachment."""

from textual import events

from tuffy_tui.core.attachments import Attachment
from tuffy_tui.core.bounds import LARGEST_PASTE, PASTE_TOO_LARGE
from tuffy_tui.ui.composer.composer import Composer, as_typed
from tuffy_tui.ui.composer.paste_detection import UnbracketedPaste

_MOST_LINES, _MOST_CHARACTERS = 20, 2000


class Paster:
    """Handles pastes. An unbracketed one comes in pieces, and some are in the box before it turns out long."""

    def __init__(self, composer: Composer) -> None:
        self._composer = composer
        self._in_the_box = ""
        self._folded: Attachment | None = None
        self._is_refused = False

    def paste(self, event: events.Paste) -> str:
        """Insert or attach a paste. Returns the part of it that is now in the box."""
        composer = self._composer
        lead, is_continuation = (
            (event.lead, event.is_continuation) if isinstance(event, UnbracketedPaste) else ("", False)
        )
        folded = self._folded if is_continuation and composer.attachments[-1:] == (self._folded,) else None
        if self._is_refused and is_continuation:
            return ""
        self._is_refused = len(folded.text if folded else "") + len(event.text) > LARGEST_PASTE
        if self._is_refused:
            composer.set_attachments(composer.attachments[: -1 if folded else None])
            composer.notify(PASTE_TOO_LARGE, severity="warning")
            return ""
        text = as_typed(event.text)
        before_cursor = composer.get_text_range((0, 0), composer.cursor_location)
        begun = self._in_the_box + lead if is_continuation else lead
        begun = begun if before_cursor.endswith(begun) else ""
        whole, rest = begun + text, before_cursor.removesuffix(begun)
        is_long = whole.strip().count("\n") >= _MOST_LINES or len(whole.strip()) > _MOST_CHARACTERS
        if (rest and composer.holds_a_command) or not (folded or is_long):
            self._in_the_box, self._folded = whole, None
            composer.insert_at_cursor(text)
            return whole
        if begun:
            start = rest.count("\n"), len(rest.rpartition("\n")[2])
            composer.move_cursor(composer.delete(start, composer.cursor_location).end_location)
        self._in_the_box, self._folded = "", Attachment("paste", "", (folded.text if folded else "") + whole)
        composer.set_attachments([*composer.attachments[: -1 if folded else None], self._folded])
        return ""
