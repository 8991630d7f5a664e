"""Adding attachments to the draft, and removing them."""

import asyncio
from collections.abc import Callable
from functools import partial
from importlib import import_module

from textual import events

from tuffy_tui.core.attachments import Attachment, label
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.events import Event, Progress
from tuffy_tui.core.mentions import unquoted
from tuffy_tui.text.formatting import counted
from tuffy_tui.ui.base_screen import BaseChatScreen
from tuffy_tui.ui.composer.attachment_bar import AttachmentBar
from tuffy_tui.ui.composer.mentions import Mentions
from tuffy_tui.ui.composer.paste_detection import UnbracketedPaste
from tuffy_tui.ui.composer.pasting import Paster
from tuffy_tui.ui.composer.paths import PathArgument, PathLookup
from tuffy_tui.ui.composer.pending import AttachmentQueue, Outcome, PendingAttachment
from tuffy_tui.ui.composer.pictures import Pictures
from tuffy_tui.ui.pictures.previews import Previews

_SECONDS_BETWEEN_REPEATS = 0.2
_SHOWN_WHILE_LIVE = 4000


class Attacher:
    """The composer's `AttachmentHandler`. It ties together mentions, pastes, pictures and shell commands."""

    def __init__(self, screen: BaseChatScreen) -> None:
        self._screen, self._composer = screen, screen.composer
        self.queue = AttachmentQueue(screen)
        self.lookup = PathLookup(screen, self.queue)
        self.mentions = Mentions(screen, self.lookup, self.attach, self.attach_if_a_file)
        self.argument = PathArgument(screen, self.lookup)
        self.pictures = Pictures(screen, self.queue, self.attach_paths_in)
        self.previews = Previews(screen, screen.chats)
        screen.feed.show_pictures_from(self.previews)
        self.bar = AttachmentBar(screen, self.queue, self.pictures, self.previews, self.remove)
        self.queue.on_change = self.bar.draw
        self._paster = Paster(screen.composer)
        self._removed: list[tuple[str, list[tuple[int, Attachment]]]] = []
        self._last_backspace = float("-inf")
        for written in screen.chat.config.launch.files:
            screen.call_after_refresh(self.attach, written)

    def attach(self, written: str) -> None:
        self.queue.add(pending := PendingAttachment(written), partial(self._read, pending, written, None))

    def attach_named(self, argument: str, attach: Callable[[str], None]) -> None:
        """Attach the files in a command's argument, which may be several that were dropped."""

        async def look() -> Outcome:
            await self.attach_paths_in(argument, attach)
            return (), ""

        self.queue.add(PendingAttachment(""), look)

    async def attach_paths_in(self, text: str, attach: Callable[[str], None] | None = None) -> None:
        from tuffy_tui.tools.attaching.files import existing_paths

        paths = await asyncio.to_thread(existing_paths, text, self._screen.chat.config.launch.folder)
        for path in paths or [unquoted(text)]:
            (attach or self.attach)(path)

    def attach_if_a_file(self, written: str, only_inside: bool) -> None:
        self.queue.add(pending := PendingAttachment(""), partial(self._read, pending, written, only_inside))

    def run_command(self, line: str) -> None:
        from tuffy_tui.tools.attaching.command import UserCommand

        config = self._screen.chat.config
        command = UserCommand(line, config.launch.folder, config.secret_variables)
        pending = PendingAttachment(f"$ {line}", lambda: command.attachment)

        def show(text: str) -> None:
            pending.output = (pending.output + text)[-_SHOWN_WHILE_LIVE:]

        async def run() -> Outcome:
            await command.run(config.settings.tools.shell_timeout, show)
            return [command.attachment], ""

        self.queue.add(pending, run)

    def remove(self, *places: int) -> None:
        attachments = self._composer.attachments
        self._removed.append((self._composer.text, [(place, attachments[place]) for place in places]))
        self._composer.set_attachments([each for place, each in enumerate(attachments) if place not in places])
        what = label(attachments[places[0]]) if len(places) == 1 else counted(len(places), "attachment")
        self._screen.toast(f"Removed {what}. Ctrl+Z undoes that.")

    def forget_removed(self) -> None:
        self._removed.clear()

    def note_text_set(self, text: str, *, is_new: bool) -> None:
        if is_new:
            self.mentions.follow(is_pasted=True)
        elif "@" in text:
            self.mentions.skip()
        if text.startswith("/"):
            self.argument.forget() if is_new else self.argument.skip()

    def follow_cursor(self) -> None:
        self.mentions.follow()

    def offers_paths(self) -> bool:
        return any([self.mentions.follow(), self.argument.follow()])

    def is_offer_stale(self) -> bool:
        return self.argument.follow() and self.lookup.is_looking

    def paste_picture(self, otherwise: str) -> None:
        self.pictures.paste(otherwise=otherwise)

    def paste(self, event: events.Paste) -> None:
        self.mentions.follow()
        in_the_box = self._paster.paste(event)
        self.mentions.follow(is_pasted=not isinstance(event, UnbracketedPaste))
        if not isinstance(event, UnbracketedPaste):
            self.argument.skip()
        if not event.text:  # What some terminals send when the clipboard holds a picture.
            self.pictures.paste()
        elif not self._composer.holds_a_command:
            self.pictures.take_if_dropped(in_the_box)

    def handle(self, event: events.Key) -> bool:
        """Handle a key that acts on a path being typed, or on the attachments. False for any other."""
        composer, key = self._composer, event.key
        is_typing_a_path = key in ("tab", "enter", "escape") and self.mentions.follow()
        if is_typing_a_path and key == "tab":
            self._accept()
        elif is_typing_a_path and key == "escape" and composer.popup.chosen:
            self.mentions.dismiss(attaches=False)
        elif is_typing_a_path and key == "enter" and composer.popup.chosen:
            composer.submit()
        elif key == "tab" and self.argument.follow():
            self._accept_argument()
        elif key == "escape" and composer.popup.chosen and self.argument.follow():
            self.argument.skip()
        elif key == "ctrl+z" and self._removed and self._removed[-1][0] == composer.text:
            attachments = list(composer.attachments)
            for place, attachment in self._removed.pop()[1]:
                attachments.insert(place, attachment)
            composer.set_attachments(attachments)
        elif key == "backspace":
            # A key that is held down to empty the box must not go on into the attachments.
            is_held, self._last_backspace = event.time - self._last_backspace < _SECONDS_BETWEEN_REPEATS, event.time
            if composer.text or is_held or not composer.attachments:
                return False
            self.remove(len(composer.attachments) - 1)
        else:
            return False
        return True

    def is_ready_to_send(self, *, checks_pictures: bool = True) -> bool:
        """Whether the message can be sent now. If it waits for an attachment, it is sent later unless edited."""
        if self.mentions.follow() and not self.mentions.is_looking:
            if self.mentions.accept():
                return False
            self.mentions.dismiss(attaches=True)
        if self.mentions.is_looking or self.queue.pending:
            self.queue.postpone(self._composer.submit)
            self.bar.draw()
            return False
        if checks_pictures and (problem := self.pictures.problem):
            self._screen.toast(f"Nothing was sent. {problem}", "warning")
            return False
        self.forget_removed()
        return True

    def _accept(self) -> None:
        if self.mentions.is_looking:
            self.queue.postpone(self._accept)
        else:
            self.mentions.accept()

    def _accept_argument(self) -> None:
        if self.lookup.is_looking:
            self.queue.postpone(self._accept_argument)
        elif chosen := self._composer.popup.first_besides(self._composer.text.rstrip()):
            self._composer.set_text(chosen.line, is_new=chosen.is_a_folder)

    async def _read(self, pending: PendingAttachment, written: str, only_inside: bool | None) -> Outcome:
        """Read what a word names. `only_inside` is `None` if the user asked for it, and did not just mention it."""
        from tuffy_tui.tools.attaching import files, targets

        chat, is_a_mention = self._screen.chat, only_inside is not None
        folder = chat.config.launch.folder
        if ":" in written:
            from tuffy_tui.app.mcp_content import McpContent

            if resource := (mcp := McpContent(chat.services, chat.config)).resource_named(written):
                if only_inside:
                    return (), f"{resource} was pasted, so it was not attached. /attach {resource} does it."
                pending.label = str(resource)
                return await mcp.read(resource), ""
        target = await asyncio.to_thread(targets.find_target, written, folder, chat.services.document_sets)
        if is_a_mention and (not target or (only_inside and not await asyncio.to_thread(target.is_inside, folder))):
            return (), ""
        target = target or targets.Target("file", written, files.resolve_path(written, folder))
        pending.label = written = target.written
        is_secret = await asyncio.to_thread(files.may_hold_secrets, target.path)
        if is_secret and is_a_mention:
            raise UsageError(f"{written} may hold secrets, so it was not attached.", f"/attach {written} does it.")
        if target.kind == "file" and await asyncio.to_thread(files.is_a_picture, target.path):
            return await self.pictures.read(written)

        def show(event: Event) -> None:
            if isinstance(event, Progress) and event.total:
                pending.progress = f"{event.done:,} of {event.total:,} files"

        module = await asyncio.to_thread(import_module, "tuffy_tui.app.attaching")
        attachments, warning = await module.attach(target, chat.agent, show)
        return attachments, f"{written} may hold secrets, and the model will see them." if is_secret else warning
