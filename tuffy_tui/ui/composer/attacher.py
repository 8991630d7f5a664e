"""Getting things attached to the draft, and taking them off again."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from textual import events
from textual.worker import Worker

from tuffy_tui.core.attachments import Attachment, label
from tuffy_tui.core.errors import TuffyError, UsageError
from tuffy_tui.text.formatting import counted
from tuffy_tui.ui.composer.attachment_bar import AttachmentBar
from tuffy_tui.ui.composer.mentions import Mentions, unquoted
from tuffy_tui.ui.composer.paste_detection import Packet
from tuffy_tui.ui.composer.pasting import Paster
from tuffy_tui.ui.composer.paths import PathArgument, PathLookup
from tuffy_tui.ui.composer.pending import Outcome, PendingAttachment
from tuffy_tui.ui.composer.pictures import Pictures
from tuffy_tui.ui.pictures.previews import Previews
from tuffy_tui.ui.workers import start_worker

if TYPE_CHECKING:
    from tuffy_tui.ui.screen import ChatScreen

_SECONDS_BETWEEN_REPEATS = 0.2
_SHOWN_WHILE_LIVE = 4000


class Attacher:
    def __init__(self, screen: "ChatScreen") -> None:
        self._screen, self._composer = screen, screen.composer
        self.errands: list[PendingAttachment] = []
        self.lookup = PathLookup(screen, self)
        self.mentions = Mentions(screen, self)
        self.argument = PathArgument(screen, self.lookup)
        self.pictures = Pictures(screen, self)
        self.gallery = Previews(screen)
        screen.feed.show_pictures_from(self.gallery)
        self.tray = AttachmentBar(screen, self)
        self._paster = Paster(screen.composer)
        self._postponed: tuple[str, Callable[[], object]] | None = None
        self._removed: list[tuple[str, list[tuple[int, Attachment]]]] = []
        self._last_backspace = float("-inf")

    @property
    def is_send_waiting(self) -> bool:
        return bool(self.errands) and self._postponed == (self._composer.text, self._composer.submit)

    def start(self, work: Callable[[], Awaitable[None]]) -> Worker[None]:
        return start_worker(self._screen.app, work, group="attaching", exit_on_error=False)

    def attach(self, written: str) -> None:
        self.send_off(errand := PendingAttachment(written), partial(self._read, errand, written, None))

    def attach_named(self, argument: str, attach: Callable[[str], None]) -> None:
        """For a command, whose argument may be several files that were dropped."""

        async def look() -> Outcome:
            await self.attach_spelled(argument, attach)
            return None, ""

        self.send_off(PendingAttachment(""), look)

    async def attach_spelled(self, text: str, attach: Callable[[str], None] | None = None) -> None:
        from tuffy_tui.tools.attaching.files import files_spelled

        paths = await asyncio.to_thread(files_spelled, text, self._screen.conductor.runtime.launch.folder)
        for path in paths or [unquoted(text)]:
            (attach or self.attach)(path)

    def attach_if_a_file(self, written: str, *, only_inside: bool) -> None:
        self.send_off(errand := PendingAttachment(""), partial(self._read, errand, written, only_inside))

    def run_command(self, line: str) -> None:
        from tuffy_tui.tools.attaching.command import OwnCommand

        runtime = self._screen.conductor.runtime
        command = OwnCommand(line, runtime.launch.folder, runtime.secret_variables)
        errand = PendingAttachment(f"$ {line}", lambda: command.attachment)

        def show(text: str) -> None:
            errand.output = (errand.output + text)[-_SHOWN_WHILE_LIVE:]

        async def run() -> tuple[Attachment, str]:
            await command.run(runtime.settings.tools.shell_timeout, show)
            return command.attachment, ""

        self.send_off(errand, run)

    def stop(self, only: PendingAttachment | None = None) -> bool:
        """What a command has printed is attached, unless it alone was asked to go. False if nothing was going on."""
        stopped = [only] if only else [*self.errands]
        for errand in stopped:
            assert errand.worker
            errand.worker.cancel()
            self._postponed = None
            self._finish(errand, errand.so_far() if errand.so_far and not only else None, "")
        return any(errand.label for errand in stopped)

    def remove(self, *places: int) -> None:
        attachments = self._composer.attachments
        self._removed.append((self._composer.text, [(place, attachments[place]) for place in places]))
        self._composer.set_attachments([each for place, each in enumerate(attachments) if place not in places])
        what = label(attachments[places[0]]) if len(places) == 1 else counted(len(places), "attachment")
        self._screen.toast(f"Removed {what}. Ctrl+Z takes that back.")

    def forget_removed(self) -> None:
        self._removed.clear()

    def paste(self, event: events.Paste) -> None:
        self.mentions.follow()
        in_the_box = self._paster.paste(event)
        self.mentions.follow(is_pasted=not isinstance(event, Packet))
        if not isinstance(event, Packet):
            self.argument.pass_over()
        if not event.text:  # What some terminals send when the clipboard holds a picture.
            self.pictures.paste()
        elif not self._composer.holds_a_command:
            self.pictures.take_if_dropped(in_the_box)

    def handle(self, event: events.Key) -> bool:
        """The keys that act on a path that is being typed, or on the attachments."""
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
            self.argument.pass_over()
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

    def lets_go(self) -> bool:
        """Whether the message can be sent now. If something is on its way, it is sent then, unless it is edited."""
        if self.mentions.follow() and not self.mentions.is_looking:
            if self.mentions.accept():
                return False
            self.mentions.dismiss(attaches=True)
        if self.mentions.is_looking or self.errands:
            self._postponed = self._composer.text, self._composer.submit
            self.tray.draw()
            return False
        if obstacle := self.pictures.obstacle:
            self._screen.toast(f"Nothing was sent. {obstacle}", "warning")
            return False
        self.forget_removed()
        return True

    def resume(self) -> None:
        postponed, self._postponed = self._postponed, None
        if postponed and postponed[0] == self._composer.text:
            postponed[1]()

    def _accept(self) -> None:
        if self.mentions.is_looking:
            self._postponed = self._composer.text, self._accept
        else:
            self.mentions.accept()

    def _accept_argument(self) -> None:
        if self.lookup.is_looking:
            self._postponed = self._composer.text, self._accept_argument
        elif chosen := self._composer.popup.first_besides(self._composer.text.rstrip()):
            self._composer.set_text(chosen.line, is_new=chosen.goes_on)

    def send_off(self, errand: PendingAttachment, work: Callable[[], Awaitable[Outcome]]) -> None:
        async def run() -> None:
            attachment, warning = None, "It could not be attached."  # A bug is reported by the App.
            try:
                attachment, warning = await work()
            except TuffyError as error:
                warning = str(error)
            finally:
                self._screen.call_later(self._finish, errand, attachment, warning)

        self.errands.append(errand)
        errand.worker = self.start(run)
        self.tray.draw()

    async def _read(self, errand: PendingAttachment, written: str, only_inside: bool | None) -> Outcome:
        """`only_inside` is `None` for a file that was asked for, and not just mentioned."""
        from tuffy_tui.tools.attaching import files

        folder = self._screen.conductor.runtime.launch.folder
        if only_inside is not None:
            if not (found := await asyncio.to_thread(files.file_named, written, folder, only_inside=only_inside)):
                return None, ""
            errand.label = written = found
        is_secret = await asyncio.to_thread(files.may_hold_secrets, files.located(written, folder))
        if is_secret and only_inside is not None:
            raise UsageError(f"{written} may hold secrets, so it was not attached.", f"/attach {written} does it.")
        if await asyncio.to_thread(files.is_a_picture, files.located(written, folder)):
            return await self.pictures.read(written)
        attachment = await files.read(written, folder)
        if blank := files.pages_without_text(attachment):
            return attachment, f"{attachment.name} has {counted(blank, 'page')} with no text, which may be scanned."
        return attachment, f"{attachment.name} may hold secrets, and the model will see them." * is_secret

    def _finish(self, errand: PendingAttachment, attachment: Attachment | None, warning: str) -> None:
        if errand not in self.errands:
            return
        self.errands.remove(errand)
        if attachment:
            self._add(attachment)
        if attachment and errand.replaces:
            before = self._composer.text
            self._composer.cut_out(errand.replaces)
            if self._postponed and self._postponed[0] == before:
                self._postponed = self._composer.text, self._postponed[1]
        if warning:
            self._postponed = None
            self._screen.toast(warning, "warning")
        self.tray.draw()
        self.resume()

    def _add(self, new: Attachment) -> None:
        """A file that is attached again is brought up to date. The same picture is not attached twice."""

        def is_replaced(old: Attachment) -> bool:
            is_same = old.name == new.name if new.kind == "file" else new.kind == "image" and old.text == new.text
            return is_same and old.kind == new.kind

        attachments = self._composer.attachments
        updated = [new if is_replaced(each) else each for each in attachments]
        self._composer.set_attachments(updated if any(map(is_replaced, attachments)) else [*attachments, new])
