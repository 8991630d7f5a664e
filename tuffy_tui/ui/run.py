"""Starting the app, and ending it cleanly however it is told to end."""

import asyncio
import signal
import sys
from contextlib import suppress

from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.core.launch import Launch
from tuffy_tui.ui import keyboard
from tuffy_tui.ui.app import TuffyApp


def run_app(launch: Launch) -> int:
    return asyncio.run(_run(launch))


async def _run(launch: Launch) -> int:
    runtime = Runtime(launch)
    await runtime.read_settings()  # Before the first frame, which needs the theme.
    keyboard.install()
    app = TuffyApp(runtime)
    with suppress(NotImplementedError, AttributeError):  # Windows has neither these handlers nor SIGHUP.
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, app.exit)
    await app.run_async()
    journal = app.chat.conductor.journal
    way_back = [f"Resume this chat with: tuffy --resume {journal.info.id}"] * journal.is_saved
    with suppress(OSError):  # The terminal may be gone.
        for line in runtime.farewells or way_back:
            print(line, file=sys.stderr)
    return app.return_code or 0
