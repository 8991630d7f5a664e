"""Importing chats while the app goes on. A child process does the work, on a connection of its own."""

import asyncio
from collections import Counter
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar
from weakref import WeakKeyDictionary

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content

from tuffy_tui.core.errors import TuffyError, UsageError
from tuffy_tui.core.events import Notice
from tuffy_tui.core.paths import abbreviated
from tuffy_tui.engine.process import ChildProcess
from tuffy_tui.store.transfer.report import Report
from tuffy_tui.text.formatting import one_line
from tuffy_tui.ui.browsing.line_dialog import SHEET, KeyButton, ask_line
from tuffy_tui.ui.dialog import Dialog
from tuffy_tui.ui.keymap import KEYS
from tuffy_tui.ui.saved_chats.actions import typed_path
from tuffy_tui.ui.widgets import MUTED, Readout
from tuffy_tui.ui.workers import start_worker

if TYPE_CHECKING:
    from tuffy_tui.ui.screen import ChatScreen

_WHAT = "A ChatGPT or Claude export (.zip, .json or a folder), Tuffy's own JSON, or OpenAI-style JSON or JSONL."
_OWN = "--own "
_SECONDS_BETWEEN_FRAMES = 0.1


class Import:
    def __init__(self, screen: "ChatScreen", path: Path, *, is_own: bool) -> None:
        self.path = path
        self.report = Report()
        self.is_over = False
        self._is_own = is_own
        self.worker = start_worker(screen.app, self._run, screen, group="import", exit_on_error=False)

    async def _run(self, screen: "ChatScreen") -> None:
        try:
            await self._follow_child(screen)
            lines = self.report.explanations
            lines += [f"If the file is your own, /import {_OWN}PATH keeps all of it."] * bool(
                self.report.skipped["foreign"]
            )
            notice = Notice(f"{self.report.outcome} {KEYS.label('resume')} lists them.", "\n".join(lines))
        except TuffyError as error:
            notice = Notice(error.cause, error.remedy, "error")
        except asyncio.CancelledError:
            notice = Notice("The import was stopped.", "What it had added is kept, and importing again adds the rest.")
        finally:
            self.is_over = True
        screen.conductor.emit(notice)
        if screen.is_running:
            screen.reread_store()

    async def _follow_child(self, screen: "ChatScreen") -> None:
        paths = screen.conductor.runtime.paths
        child = await ChildProcess.start("tuffy_tui.agent.importer", "The import", paths.logs / "import.log")
        try:
            wanted = {"store": str(paths.store), "path": str(self.path), "is_own": self._is_own}
            async with aclosing(child.stream("import", wanted)) as reports:
                async for report in reports:
                    self.report = Report(**report)
                    self.report.skipped = Counter(self.report.skipped)
        finally:
            await child.stop()


_latest: WeakKeyDictionary["ChatScreen", Import] = WeakKeyDictionary()


async def start(screen: "ChatScreen", typed: str) -> None:
    """With nothing typed, show the import that is running, or else ask for a path."""
    running = latest if (latest := _latest.get(screen)) and not latest.is_over else None
    if running and typed:
        raise UsageError("An import is running.", "/import shows it.")
    if not running:
        if not (typed := typed or await ask_line(screen.app, "Import", "", _WHAT)):
            return
        path = typed_path(typed.removeprefix(_OWN).strip(), screen.conductor.runtime.folder)
        running = _latest[screen] = Import(screen, path, is_own=typed.startswith(_OWN))
    screen.open_dialog(ImportDialog(running))


class ImportDialog(Dialog):
    CSS_PATH = SHEET
    BINDINGS: ClassVar[list[BindingType]] = [Binding("s", "stop", show=False)]
    heading = "Importing"
    hint = ""

    def __init__(self, running: Import) -> None:
        super().__init__()
        self._import = running
        self._progress = Readout(id="progress")

    def contents(self) -> ComposeResult:
        yield Readout(Content(one_line(abbreviated(self._import.path))))
        yield self._progress
        with Horizontal(classes="keys"):
            yield KeyButton("esc", "Hide (/import shows it again)", "dismiss")
            yield KeyButton("s", "Stop", "stop")

    def on_mount(self) -> None:
        self.set_interval(_SECONDS_BETWEEN_FRAMES, self._show_progress)

    def action_stop(self) -> None:
        self._import.worker.cancel()

    def _show_progress(self) -> None:
        if self._import.is_over and self.is_active:
            self.dismiss()
        report, width = self._import.report, self._progress.size.width
        filled = int(width * report.fraction)
        bar = Content.assemble(("█" * filled, "$text-primary"), ("░" * (width - filled), MUTED))
        self._progress.show(Content.assemble(bar, "\n", report.progress))
