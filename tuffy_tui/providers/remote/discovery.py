"""Lists an endpoint's models, and tests that one answers."""

import asyncio
from contextlib import aclosing

from tuffy_tui.config.presets import Preset
from tuffy_tui.core.errors import ProviderError, RejectedError
from tuffy_tui.core.messages import Message, Request, Sampling
from tuffy_tui.core.paths import Paths
from tuffy_tui.models.endpoint import endpoint_of
from tuffy_tui.providers.dialects.base import Dialect, RemoteModel, dialect_for
from tuffy_tui.providers.remote.connection import HttpConnection
from tuffy_tui.providers.remote.keys import find_key
from tuffy_tui.providers.remote.provider import RemoteProvider

_TRIAL = Request((Message("system", "Be brief."), Message("user", "Say OK.")), "", Sampling(max_tokens=16))


async def list_models(
    preset: Preset, paths: Paths, key: str | None = None, *, is_guess: bool = False
) -> list[RemoteModel]:
    """The endpoint's chat models. With `is_guess`, the port may be another program's, so the server is identified."""

    def connect() -> tuple[Dialect, HttpConnection]:
        endpoint = endpoint_of(preset)
        auth = find_key(endpoint, endpoint.title, paths) if key is None else (key, "the dialog")
        dialect = dialect_for(preset.provider, preset, endpoint.service)
        return dialect, HttpConnection(endpoint, dialect.headers(*auth), *auth)

    dialect, http = await asyncio.to_thread(connect)
    try:
        models = await dialect.models(http)
    except RejectedError as error:
        if error.status not in (404, 405):
            raise
        raise ProviderError(
            "The server has no list of models.", "Check its address, or type a model's name."
        ) from error
    finally:
        await http.close()
    if is_guess and preset.provider == "openai-chat" and dialect.recognised is not dialect.service:
        raise ProviderError("Another program is listening there.")
    return models


async def try_model(preset: Preset, paths: Paths, key: str | None) -> None:
    """Ask for one word, since a model list may be served without a key. Raises the error that a chat would get."""
    provider = await asyncio.to_thread(RemoteProvider, preset.name, preset, paths, key)
    await provider.load(lambda _: None)
    try:
        async with aclosing(provider.stream(_TRIAL)) as chunks:
            async for _ in chunks:
                pass
    finally:
        await provider.unload()
