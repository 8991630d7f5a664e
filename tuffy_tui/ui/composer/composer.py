"""The text box, and the attachments that go with its text. It leaves what sending means to the screen."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from textual import events
from textual.widgets.text_area import Document

from tuffy_tui.app.commands.command import (
    Command,
    carries_a_message,
    complete,
    is_command,
    is_shell_line,
    takes_attachments,
)
from tuffy_tui.core.attachments import Attachment, joined, merge_messages, split
from tuffy_tui.text.formatting import printable
from tuffy_tui.ui.composer.completions import Completions
from tuffy_tui.ui.composer.history import SentMessages
from tuffy_tui.ui.keymap import KEYS
from tuffy_tui.ui.widgets import TextBox

_PLAIN_WORDS = re.compile(r"[\w ]{0,80}")


class AttachmentHandler(Protocol):
    """What the composer leaves to others: paths, pastes and pictures."""

    def handle(self, event: events.Key) -> bool: ...

    def paste(self, event: events.Paste) -> None: ...

    def paste_picture(self, otherwise: str) -> None: ...

    def note_text_set(self, text: str, *, is_new: bool) -> None: ...

    def follow_cursor(self) -> None: ...

    def offers_paths(self) -> bool: ...

    def is_offer_stale(self) -> bool: ...

    def is_ready_to_send(self, *, checks_pictures: bool = True) -> bool: ...


class ComposerHost(Protocol):
    """The composer's screen. It is called directly, so that no text is ever in a message that a quit could drop."""

    @property
    def attacher(self) -> AttachmentHandler: ...

    @property
    def has_attacher(self) -> bool: ...

    def commands_for(self, text: str) -> Mapping[str, Command[Any]]: ...

    def submit(self, text: str, *, is_a_command: bool) -> None: ...

    def note_composer_closing(self) -> None: ...


class Composer(TextBox):
    """The input box. `text` is what it shows, and `message` is that joined with the attachments."""

    def __init__(self, sent: list[str], host: ComposerHost) -> None:
        placeholder = "Ask anything · / commands · @ files · ! shell"
        super().__init__(compact=True, highlight_cursor_line=False, placeholder=placeholder)
        self.cursor_blink = False  # It would be the only thing that wakes an idle app.
        self.popup = Completions()
        self.attachments: tuple[Attachment, ...] = ()
        self.is_in_an_editor = False
        self._attachment_text = ""
        self._stashed = ""  # The draft that was in the box when /undo or /edit put a message there.
        self._undone = ""  # The text that /undo put there.
        self._is_undone_hidden = False  # That text is hidden while a command is typed.
        self._sent = SentMessages(sent)
        self._host = host

    @property
    def holds_a_command(self) -> bool:
        return self._is_command(self.text)

    @property
    def takes_mentions(self) -> bool:
        return not self.holds_a_command or takes_attachments(self.text, self._host.commands_for(self.text))

    def _is_command(self, text: str) -> bool:
        return is_command(text, self._host.commands_for(text)) or is_shell_line(text)

    @property
    def _hidden_undone(self) -> str:
        return self._undone if self._is_undone_hidden else ""

    @property
    def message(self) -> str:
        return self._with_attachments(self.text)

    @property
    def draft(self) -> str:
        """All unsent text: the message, any that was set aside, and edits of recalled messages.

        A command does not count, unless it carries a message.
        """
        is_kept = not self.holds_a_command or carries_a_message(self.text, self._host.commands_for(self.text))
        own = self._sent.unsent(self.message if is_kept else self._attachment_text)
        waiting = [each for each in (self._hidden_undone, self._stashed) if each]
        return merge_messages(own, *waiting) if waiting else own

    def set_text(self, text: str, *, is_new: bool = False) -> None:
        """Replace the text, as an edit that Ctrl+Z undoes. Only text that `is_new` attaches the files it names."""
        self.history.checkpoint()
        self.replace(printable(text), (0, 0), self.document.end)
        self.move_cursor(self.document.end)
        if is_new or "@" in text or text.startswith("/"):  # The handler is not made until it is needed.
            self._host.attacher.note_text_set(text, is_new=is_new)

    def set_attachments(self, attachments: Sequence[Attachment]) -> None:
        if tuple(attachments) != self.attachments:
            # A picture that comes back with a draft may have been attached again meanwhile.
            once = [each for at, each in enumerate(attachments) if each.kind != "image" or each not in attachments[:at]]
            self.attachments, self._attachment_text = tuple(once), joined(once, "")
            self.post_message(self.Changed(self))

    def set_message(self, message: str) -> None:
        attachments, typed = split(message)
        self.set_attachments(attachments)
        self.set_text(typed)

    def put_back(self, message: str) -> None:
        self.set_message(merge_messages(message, self.message))

    def take_back(self, message: str, *, is_edit: bool) -> None:
        """Show an undone message. The draft is set aside until that is sent or withdrawn."""
        self._stashed = merge_messages(self.message, self._stashed)
        self.set_message(message)
        self._undone = "" if is_edit else self.text

    def withdraw(self, message: str) -> None:
        """Reverse `take_back`. If the message has been edited, it stays."""
        if message:
            self._restore_stashed("" if self.message.rstrip() == message else self.message)

    def _restore_stashed(self, message: str) -> None:
        stashed, self._stashed, self._undone, self._is_undone_hidden = self._stashed, "", "", False
        self.set_message(merge_messages(message, stashed) if stashed else message)

    def _hide_undone(self) -> None:
        """Clear the box for a command, since after an undo the next thing typed is often /redo or /undo."""
        self._is_undone_hidden = True
        self.set_text("")

    def _end_command(self, message: str) -> None:
        undone, self._is_undone_hidden = self._hidden_undone, False
        self.set_message(merge_messages(message, undone))

    def leave_behind(self, message: str) -> None:
        """Remove the draft that stays with the previous chat. Text typed after it, or a command, is kept."""
        rest = joined((), self.text) if self.holds_a_command else self.draft.removeprefix(message).lstrip("\n")
        self._stashed = ""
        self._restore_stashed(rest)

    def insert_at_cursor(self, text: str) -> None:
        self.move_cursor(self.replace(text, *self.selection).end_location)

    def take(self, text: str) -> None:
        """Insert pasted text as it is, however long."""
        self.insert_at_cursor(as_typed(text))

    def cut_out(self, piece: str) -> None:
        """Delete the last occurrence of `piece`. The cursor keeps its place in the rest."""
        if (start := self.text.rfind(piece)) >= 0:
            assert isinstance(self.document, Document)
            self.history.checkpoint()
            self.delete(*map(self.document.get_location_from_index, (start, start + len(piece))))

    def action_paste(self) -> None:
        """Paste a picture, or else text that was cut here. Other text comes by the terminal's own paste key."""
        self._host.attacher.paste_picture(self.app.clipboard)

    def submit(self) -> None:
        """Run the command, accept the offered path, or send the message once its attachments are read."""
        is_stale = self._host.attacher.is_offer_stale()
        if (chosen := None if is_stale else self.popup.chosen) and chosen.is_a_folder:
            self.set_text(chosen.line, is_new=True)
            return
        line = chosen.line if chosen and not chosen.is_a_path else self.text
        if self._is_command(line):
            is_sent = takes_attachments(line, self._host.commands_for(line))
            if is_sent and not self._host.attacher.is_ready_to_send(checks_pictures=False):  # It may name a model.
                return
            unsent = self._sent.add(self._with_attachments(line) if is_sent else line)
            self._end_command(merge_messages(unsent, self._attachment_text))
            self.popup.offer(())
            self._host.submit(line, is_a_command=True)
        elif self._host.attacher.is_ready_to_send():
            message = self.message
            if message.strip():
                self._restore_stashed(merge_messages(self._sent.add(message), self._hidden_undone))
            self._host.submit(message, is_a_command=False)

    def on_unmount(self) -> None:
        self._host.note_composer_closing()

    def on_key(self, event: events.Key) -> None:
        """Handle keys directly. Bindings run later, through the App, and keys typed meanwhile would overtake them."""
        if event.character == "/" and self._undone and self.text == self._undone and self.cursor_at_end_of_text:
            self._hide_undone()
        elif event.key == "backspace" and self._is_undone_hidden and self.text == "/":
            self._end_command(self._attachment_text)
            event.stop()
            event.prevent_default()
        elif (self._needs_attacher() and self._host.attacher.handle(event)) or self._handle(event.key):
            event.stop()
            event.prevent_default()

    def on_paste(self, event: events.Paste) -> None:
        if self._undone and self.text == self._undone and is_command(event.text):
            self._hide_undone()
        event.stop()
        event.prevent_default()
        if event.text and not self._needs_attacher(event.text):
            self.take(event.text)
        else:
            self._host.attacher.paste(event)
        self.offer_completions()

    def on_text_area_changed(self) -> None:
        self.offer_completions()

    def on_text_area_selection_changed(self) -> None:
        if "@" in self.text:
            self._host.attacher.follow_cursor()

    def offer_completions(self) -> None:
        if not (self._needs_attacher() and self._host.attacher.offers_paths()):
            text = self.text if self.document.line_count == 1 else ""
            commands = self._host.commands_for(text)
            self.popup.offer(() if self._sent.is_recalled(text) else complete(text, commands, self._host))

    def _needs_attacher(self, added: str = "") -> bool:
        """False for a few plain words during the launch, so that their echo does not wait for it to load."""
        return self._host.has_attacher or not _PLAIN_WORDS.fullmatch(self.text + added)

    def _with_attachments(self, typed: str) -> str:
        return "\n\n".join(filter(None, [self._attachment_text, joined((), typed)]))

    def _handle(self, key: str) -> bool:
        chosen, action = self.popup.chosen, KEYS.action(key)
        if action == "send" or (chosen and key == "enter"):
            self.submit()
        elif action == "newline":
            self.insert_at_cursor("\n")
        elif key == "tab":
            if chosen:
                self.set_text(chosen.line if " " in chosen.line else f"{chosen.line} ")
            elif (row := self.cursor_location[0]) and not self.document.get_line(row).strip():
                self.insert_at_cursor("\t")
        elif chosen and key in ("up", "down"):
            self.popup.action_cursor_up() if key == "up" else self.popup.action_cursor_down()
        elif chosen and key == "escape":
            self.popup.offer(())
        elif key == "up" and self.navigator.is_first_wrapped_line(self.cursor_location):
            self._recall(1)
        elif key == "down" and self.navigator.is_last_wrapped_line(self.cursor_location):
            self._recall(-1)
        else:
            return False
        return True

    def _recall(self, back: int) -> None:
        if (message := self._sent.step(back, self.message)) is not None:
            self.set_message(message)


def as_typed(pasted: str) -> str:
    return printable(pasted.replace("\r\n", "\n").replace("\r", "\n"))
