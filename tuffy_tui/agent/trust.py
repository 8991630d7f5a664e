"""Loading the workspace. A folder's files do more than instruct only once the user has trusted them."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from tuffy_tui.config.launch import LaunchOptions
from tuffy_tui.config.settings import Settings
from tuffy_tui.core.paths import Paths
from tuffy_tui.text.formatting import encodable
from tuffy_tui.workspace.types import Workspace


def trust_key(workspace: Workspace) -> str:
    return encodable(f"trust:{workspace.root}")


def trust_value(workspace: Workspace) -> str:
    """Trust is for the servers and endpoints that the user saw. If those change, it is asked for again."""
    return f"yes:{workspace.fingerprint}"


async def load_as_trusted(
    launch: LaunchOptions, paths: Paths, settings: Settings, recall: Callable[[str], Awaitable[str]]
) -> tuple[Workspace, bool]:
    """The workspace, and whether all of it is in effect."""

    def load(is_trusted: bool) -> Workspace:
        from tuffy_tui.workspace.load import load_workspace

        return load_workspace(launch.folder, Path.home(), paths, settings, is_trusted)

    limited = await asyncio.to_thread(load, launch.trust)
    if launch.trust or not limited.gated:
        return limited, True
    if (trusted := await recall(trust_key(limited))) == trust_value(limited):
        whole = await asyncio.to_thread(load, True)
        if trusted == trust_value(whole):  # The files may have changed between the two readings.
            return whole, True
    return limited, False
