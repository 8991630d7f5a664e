"""The progress of an import."""

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content

from tuffy_tui.app.importing import ChatImport
from tuffy_tui.core.paths import abbreviated
from tuffy_tui.text.formatting import one_line
from tuffy_tui.ui.browsing.line_dialog import SHEET, KeyButton
from tuffy_tui.ui.dialog import Dialog
from tuffy_tui.ui.widgets import Readout, bindings, progress_bar

_SECONDS_BETWEEN_FRAMES = 0.1


class ImportDialog(Dialog):
    CSS_PATH = SHEET
    BINDINGS = bindings({"s": "stop"})
    heading = "Importing"
    hint = ""

    def __init__(self, running: ChatImport) -> None:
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
        if self._import.is_over:
            self.dismiss()
        report, width = self._import.report, self._progress.size.width
        self._progress.show(Content.assemble(progress_bar(report.fraction, width), "\n", report.progress))
