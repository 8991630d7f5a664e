"""A tool's surroundings, without a session."""

from pathlib import Path

from tuffy_tui.config.sections import ToolSettings
from tuffy_tui.core.paths import Paths
from tuffy_tui.tools.base import ToolContext, ToolError


class Bench:
    """Runs tools in the working folder, and keeps what they asked for, showed and changed."""

    def __init__(self, room=20_000, allows=lambda access: True, secrets=(), **settings):
        self.asked, self.shown, self.changes = [], [], []
        self._allows = allows
        hooks = (self._permit, self.shown.append, self._remember)
        self.job = ToolContext(
            Path.cwd(),
            Paths.for_user(),
            ToolSettings(**settings),
            room,
            *hooks,
            frozenset(secrets),
            lambda *_: True,
            "chat",
        )

    async def run(self, tool, /, **arguments):
        return await tool.run(arguments, self.job)

    async def _permit(self, access):
        self.asked.append(access)
        if not self._allows(access):
            raise ToolError("The user denied this.", kind="denied")

    async def _remember(self, *change):
        self.changes.append(change)
