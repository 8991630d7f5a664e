"""Getting things attached to the draft, and taking them off again."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from textual import events
from textual.worker import Worker

from tuffy_tui.core.attachments import Attachment, label
from tuffy_tui.core.errors import TuffyError, UsageError
from tuffy_tui.core.text import counted
from tuffy_tui.ui.composer.burst import Packet
from tuffy_tui.ui.composer.mentions import Mentions
from tuffy_tui.ui.composer.pasting import Paster
from tuffy_tui.ui.composer.tray import Tray

if TYPE_CHECKING:
    from tuffy_tui.ui.screen import ChatScreen

_SECONDS_BETWEEN_REPEATS = 0.2
_SHOWN_WHILE_LIVE = 4000


@dataclass(eq=False)
class Errand:
    """An attachment that is on its way. It has no `label` until it is known to be one."""

    label: str
    so_far: Callable[[], Attachment] | None = None
    output: str = ""
    worker: Worker[None] | None = None


class Attacher:
    def __init__(self, screen: "ChatScreen") -> None:
        self._screen, self._composer = screen, screen.composer
        self.errands: list[Errand] = []
        self.mentions = Mentions(screen, self)
        self.tray = Tray(screen, self)
        self._paster = Paster(screen.composer)
        self._postponed: tuple[str, Callable[[], object]] | None = None
        self._removed: list[tuple[str, list[tuple[int, Attachment]]]] = []
        self._last_backspace = float("-inf")

    @property
    def is_send_waiting(self) -> bool:
        return bool(self.errands) and self._postponed == (self._composer.text, self._composer.submit)

    def start(self, work: Callable[[], Awaitable[None]]) -> Worker[None]:
        async def run() -> None:
            await work()

        return self._screen.app.run_worker(run, group="attaching", exit_on_error=False)

    def attach(self, written: str) -> None:
        self._send_off(errand := Errand(written), partial(self._read, errand, written, None))

    def attach_if_a_file(self, written: str, *, only_inside: bool) -> None:
        self._send_off(errand := Errand(""), partial(self._read, errand, written, only_inside))

    def run_command(self, line: str) -> None:
        from tuffy_tui.tools.attaching.command import OwnCommand

        runtime = self._screen.conductor.runtime
        command = OwnCommand(line, runtime.launch.folder, runtime.secret_variables)
        errand = Errand(f"$ {line}", lambda: command.attachment)

        def show(text: str) -> None:
            errand.output = (errand.output + text)[-_SHOWN_WHILE_LIVE:]

        async def run() -> tuple[Attachment, str]:
            await command.run(runtime.settings.tools.shell_timeout, show)
            return command.attachment, ""

        self._send_off(errand, run)

    def stop(self, only: Errand | None = None) -> bool:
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
        self._paster.paste(event)
        self.mentions.follow(is_pasted=not isinstance(event, Packet))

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

    def _send_off(self, errand: Errand, work: Callable[[], Awaitable[tuple[Attachment | None, str]]]) -> None:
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

    async def _read(self, errand: Errand, written: str, only_inside: bool | None) -> tuple[Attachment | None, str]:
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
        attachment = await files.read(written, folder)
        if blank := files.pages_without_text(attachment):
            return attachment, f"{attachment.name} has {counted(blank, 'page')} with no text, which may be scanned."
        return attachment, f"{attachment.name} may hold secrets, and the model will see them." * is_secret

    def _finish(self, errand: Errand, attachment: Attachment | None, warning: str) -> None:
        if errand not in self.errands:
            return
        self.errands.remove(errand)
        if attachment:
            self._add(attachment)
        if warning:
            self._postponed = None
            self._screen.toast(warning, "warning")
        self.tray.draw()
        self.resume()

    def _add(self, new: Attachment) -> None:
        """A file that is attached again is brought up to date."""
        attachments = [
            new if new.kind == "file" and each[:2] == new[:2] else each for each in self._composer.attachments
        ]
        self._composer.set_attachments(
            attachments if new.kind == "file" and new in attachments else [*attachments, new]
        )
