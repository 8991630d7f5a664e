"""Downloading from the catalog without the UI."""

from collections.abc import Sequence
from pathlib import Path

from tuffy_tui.cli.console import ProgressLine, tell
from tuffy_tui.core.errors import HubRefusedError
from tuffy_tui.core.paths import Paths
from tuffy_tui.models.catalog import CatalogEntry
from tuffy_tui.models.embedding import Embedder
from tuffy_tui.models.engine_setup import expect_engine
from tuffy_tui.models.install import Installer, hub_is_off, hub_off_error


async def pull_first_served(
    paths: Paths, entries: Sequence[CatalogEntry], *, vision: bool = False, anyway: bool = False
) -> Path:
    """Download the first entry that the hub does not refuse, stating each one's size before it starts."""
    expect_engine()
    if hub_is_off():
        raise hub_off_error()
    entry, *fallbacks = entries
    tell(f"Getting {entry.title}: a download of {entry.download_size}, under {entry.licence}.")
    try:
        with ProgressLine() as line:
            return await Installer(paths, line.show, anyway=anyway).pull(entry, vision=vision)
    except HubRefusedError as error:
        if not fallbacks:
            raise
        tell(error.cause)
    return await pull_first_served(paths, fallbacks, vision=vision, anyway=anyway)


async def ensure_recall_model(paths: Paths, sample: str = "", *, is_hub_reachable: bool = False) -> None:
    """Get the recall model if it is due, and tell of that on stderr."""
    with ProgressLine() as line:
        await Embedder(paths).ensure(sample, line.emit, is_hub_reachable=is_hub_reachable)
