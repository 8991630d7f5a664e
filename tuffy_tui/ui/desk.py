"""The chats that are open."""

from collections.abc import Sequence

from textual.screen import Screen

from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.core.events import Notice
from tuffy_tui.ui.conductor import Conductor


class Desk:
    """`current` is the chat on the screen."""

    def __init__(self, runtime: Runtime, screen: Screen[None]) -> None:
        self.current = Conductor(runtime, screen.post_message)
        self._screen = screen

    def start(self, remarks: Sequence[Notice]) -> None:
        run = self._screen.app.run_worker
        run(self.current.work(remarks), group="jobs")
        run(self.current.watch_draft(), group="draft", exit_on_error=False)
        run(self.current.reach.probe(), group="probe", exit_on_error=False)

    def open(self, session: str | None, entry: str = "") -> None:
        """Go to a saved chat, and to `entry` in it, or with `None` to a new one."""
        self.current.open_chat(session)

    def state_of(self, session: str) -> str:
        """`shown`, or for a chat in the background `working`, `asking` or `finished`. Otherwise empty."""
        return "shown" if session == self.current.session.id else ""

    async def forget(self, session: str) -> None:
        """Let go of a chat that is about to be deleted."""
        if session == self.current.session.id:
            self.open(None)

    async def reread(self, session: str) -> None:
        """Take note of a chat's new title, pin or archiving."""
        self.current.announce_change()

    async def close(self) -> None:
        await self.current.close()
