"""The library of documents, for `tuffy docs`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from tuffy_tui.app import startup
from tuffy_tui.app.services import Services
from tuffy_tui.config.launch import LaunchOptions
from tuffy_tui.documents.library import Library


@asynccontextmanager
async def opened_library(folder: Path) -> AsyncIterator[Library]:
    """The library, for a program that has no chat."""
    services = Services()
    config = services.join(LaunchOptions(folder))
    try:
        await startup.read_valid_settings(services, config)
        yield services.library
    finally:
        await services.leave(config)
