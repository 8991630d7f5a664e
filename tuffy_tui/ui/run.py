"""Starting the app, and ending it cleanly however it is told to end, or if it fails."""

import asyncio
import signal
import sys
import threading
from contextlib import suppress

from rich.console import RenderableType

from tuffy_tui.app.chats import ChatManager
from tuffy_tui.config.launch import LaunchOptions
from tuffy_tui.core.crashes import report_bug
from tuffy_tui.core.errors import TuffyError
from tuffy_tui.core.paths import Paths
from tuffy_tui.text.formatting import printable
from tuffy_tui.ui.app import TuffyApp
from tuffy_tui.ui.textual_patches import install_driver


class _GuardedApp(TuffyApp, inherit_bindings=False):
    """Logs a crash, since Textual's own report prints local variables, and with them keys and chats."""

    bug: TuffyError | None = None

    def note_bug(self, error: BaseException) -> None:
        bug = report_bug(error, self.chats.services.paths)
        self.bug = self.bug or bug  # Later ones follow from the first.

    def crash(self, error: Exception) -> None:
        self.note_bug(error)
        super().panic()

    def panic(self, *renderables: RenderableType) -> None:
        """Treat a panic as a crash. Textual calls this only if the thread that reads the terminal fails."""
        lines = (line for each in renderables for line in self.console.render_lines(each, pad=False))
        self.crash(RuntimeError("\n".join("".join(part.text for part in line) for line in lines)))


def run_app(launch: LaunchOptions) -> int:
    return asyncio.run(_run(launch))


async def _run(launch: LaunchOptions) -> int:
    chats = ChatManager(launch)
    await chats.read_settings()  # Before the first frame, which needs the theme.
    app = _GuardedApp(chats)
    install_driver(app)
    _log_stray_errors(chats.services.paths)
    if sys.platform != "win32":  # There, Ctrl+C comes as a key, and a process is ended without notice.
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, app.exit)
    try:
        await app.run_async()
    except Exception as error:  # noqa: BLE001 - It failed while closing, perhaps before the chats were saved.
        app.note_bug(error)
        await _close_chats(app)
    with suppress(OSError):  # The terminal may be gone.
        for line in _exit_messages(app):
            print(printable(line), file=sys.stderr)
    return 1 if app.bug else app.return_code or 0


def _log_stray_errors(paths: Paths) -> None:
    """Log the errors of bare tasks, callbacks and threads. The app goes on, and Textual would hide them."""

    def log(error: object) -> None:
        if isinstance(error, Exception):
            report_bug(error, paths)

    asyncio.get_running_loop().set_exception_handler(lambda _, context: log(context.get("exception")))
    threading.excepthook = lambda failure: log(failure.exc_value)


async def _close_chats(app: _GuardedApp) -> None:
    try:
        await app.chats.close()
    except Exception as error:  # noqa: BLE001
        app.note_bug(error)


def _exit_messages(app: _GuardedApp) -> list[str]:
    lines = [f"tuffy: {app.bug}"] if app.bug else []
    if rescues := app.chats.services.exit_messages:
        return [*lines, *rescues]
    chat = app.chats.current
    if chat.history.is_saved:
        lines.append(f"Resume this chat with: tuffy --resume {chat.history.info.id}")
    if app.bug and chat.draft.text.strip() and not chat.config.launch.incognito:
        # Drafts are saved only once a chat has opened.
        kept = "What you had typed will be there." if chat.history.is_saved else "What you had typed is kept."
        lines.append(kept if chat.has_started else f"You had typed:\n{chat.draft.text}")
    return lines
