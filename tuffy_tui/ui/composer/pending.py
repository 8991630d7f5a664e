"""Attachments that are still being read."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from textual.worker import Worker

from tuffy_tui.core.attachments import Attachment
from tuffy_tui.core.errors import TuffyError
from tuffy_tui.ui.base_screen import BaseChatScreen
from tuffy_tui.ui.workers import start_worker

Outcome = tuple[Sequence[Attachment], str]  # With a warning, if there is one.


@dataclass(eq=False)
class PendingAttachment:
    """An attachment being read. It has no `label` while it may be none. Once read, it `replaces` that text."""

    label: str
    so_far: Callable[[], Attachment] | None = None
    output: str = ""
    progress: str = ""
    replaces: str = ""
    worker: Worker[None] | None = None


class AttachmentQueue:
    """Reads attachments in workers, and adds each to the draft. A send can wait until they are all there."""

    def __init__(self, screen: BaseChatScreen) -> None:
        self.pending: list[PendingAttachment] = []
        self.on_change: Callable[[], None] = lambda: None
        self._screen, self._composer = screen, screen.composer
        self._postponed: tuple[str, Callable[[], object]] | None = None

    @property
    def is_send_waiting(self) -> bool:
        return bool(self.pending) and self._postponed == (self._composer.text, self._composer.submit)

    def postpone(self, action: Callable[[], object]) -> None:
        """Run `action` at the next `resume`, unless the text is edited first."""
        self._postponed = self._composer.text, action

    def start(self, work: Callable[[], Awaitable[None]]) -> Worker[None]:
        return start_worker(self._screen.app, work, group="attaching", exit_on_error=False)

    def add(self, pending: PendingAttachment, work: Callable[[], Awaitable[Outcome]]) -> None:
        async def run() -> None:
            attachments: Sequence[Attachment] = ()
            warning = "It could not be attached."  # A bug is reported by the App.
            try:
                attachments, warning = await work()
            except TuffyError as error:
                warning = str(error)
            finally:
                self._screen.call_later(self._finish, pending, attachments, warning)

        self.pending.append(pending)
        pending.worker = self.start(run)
        self.on_change()

    def stop(self, only: PendingAttachment | None = None) -> bool:
        """Stop one pending attachment, or stop all and attach any commands' output so far. False if none was shown."""
        stopped = [only] if only else [*self.pending]
        for pending in stopped:
            assert pending.worker
            pending.worker.cancel()
            self._postponed = None
            self._finish(pending, [pending.so_far()] if pending.so_far and not only else (), "")
        return any(pending.label for pending in stopped)

    def resume(self) -> None:
        postponed, self._postponed = self._postponed, None
        if postponed and postponed[0] == self._composer.text:
            postponed[1]()

    def _finish(self, pending: PendingAttachment, attachments: Sequence[Attachment], warning: str) -> None:
        if pending not in self.pending:
            return
        self.pending.remove(pending)
        for attachment in attachments:
            self._attach(attachment)
        if attachments and pending.replaces:
            before = self._composer.text
            self._composer.cut_out(pending.replaces)
            if self._postponed and self._postponed[0] == before:
                self._postponed = self._composer.text, self._postponed[1]
        if warning:
            self._postponed = None
            self._screen.toast(warning, "warning")
        self.on_change()
        self.resume()

    def _attach(self, new: Attachment) -> None:
        """Add an attachment. It replaces an earlier copy of the same file or picture."""

        def is_replaced(old: Attachment) -> bool:
            is_same = old.name == new.name and {old.kind, new.kind} <= {"file", "documents"}
            return is_same or (old.kind == new.kind == "image" and old.text == new.text)

        attachments = self._composer.attachments
        updated = [new if is_replaced(each) else each for each in attachments]
        self._composer.set_attachments(updated if any(map(is_replaced, attachments)) else [*attachments, new])
