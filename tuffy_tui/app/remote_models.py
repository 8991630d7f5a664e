"""The models on servers: local servers, services whose key is set, and the servers of presets.

Only this machine is probed in the background. Other hosts are contacted when the user asks to see their models.
"""

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from urllib.parse import urlsplit

from tuffy_tui.config.known_services import SERVICES
from tuffy_tui.config.presets import Preset
from tuffy_tui.config.settings import Settings
from tuffy_tui.core.errors import TuffyError, UsageError
from tuffy_tui.core.paths import Paths
from tuffy_tui.models.endpoint import Endpoint, endpoint_of, preset_at
from tuffy_tui.models.listing import Listing
from tuffy_tui.text.formatting import encodable

_PROBED = ("ollama", "lmstudio", "llama-server")
_SECONDS_TO_CONNECT = 0.3


@dataclass
class Source:
    """A server that lists models, whose ids are `id:name`. `models` is `None` until it has been asked.

    One that `is_guess` is only a server's usual port, and is shown only if that server answers.
    """

    id: str
    preset: Preset
    endpoint: Endpoint
    is_guess: bool = False
    models: list[Listing] | None = None
    problem: str = ""
    asking: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def title(self) -> str:
        return self.endpoint.title


class RemoteModels:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._sources: list[Source] = []

    @property
    def sources(self) -> list[Source]:
        """The sources to show. Of several with the same address and key, only the first."""
        distinct: dict[object, Source] = {}
        for source in (each for each in self._sources if each.models or not each.is_guess):
            endpoint = source.endpoint
            distinct.setdefault((endpoint.provider, endpoint.place, endpoint.key_names[: endpoint.needs_key]), source)
        return list(distinct.values())

    @property
    def listings(self) -> list[Listing]:
        return [listing for source in self.sources for listing in source.models or ()]

    def update(self, settings: Settings) -> None:
        """Work out the sources from the settings, without contacting any."""
        known = {(source.id, source.endpoint): source for source in self._sources}
        sources = (known.get((source.id, source.endpoint), source) for source in _sources(settings))
        self._sources = sorted(sources, key=lambda source: not source.endpoint.is_here)

    async def probe(self) -> None:
        await asyncio.gather(*(self._ask(source) for source in self._sources if source.is_guess))

    async def ask_all(self, on_change: Callable[[], object] = lambda: None) -> None:
        """Ask every source for its models. Another machine's list is cached for this launch."""

        async def ask(source: Source) -> None:
            await self._ask(source)
            on_change()

        await self.probe()
        on_change()
        named = (source for source in self.sources if not source.is_guess)
        await asyncio.gather(*(ask(each) for each in named if each.endpoint.is_here or not each.models))

    async def _ask(self, source: Source) -> None:
        async with source.asking:
            if source.is_guess and not any([await _is_listening(base) for base in source.endpoint.bases]):
                source.models = []  # Found without loading an HTTP client, which most launches never need.
                return
            await asyncio.to_thread(import_module, "tuffy_tui.providers.remote.discovery")
            from tuffy_tui.providers.remote.discovery import list_models

            try:
                found, source.problem = await list_models(source.preset, self._paths, is_guess=source.is_guess), ""
            except TuffyError as error:
                found, source.problem = [], str(error)
            names = (
                (encodable(model.name), model, source.endpoint.is_here and not model.relayed_to) for model in found
            )
            source.models = [
                Listing(
                    f"{source.id}:{name}", name, source.preset.provider, name, None, source.title, model.window, is_here
                )._replace(has_remote_vision=bool(model.images))
                for name, model, is_here in names
            ]


def _sources(settings: Settings) -> Iterator[Source]:
    may_probe = settings.probe and os.environ.get("TUFFY_PROBE") != "0"
    for service in SERVICES.values():
        is_moved = os.environ.get(service.url_variable, "").strip()
        has_key = service.is_cloud and any(os.environ.get(name, "").strip() for name in service.key_variables)
        is_probed = may_probe and service.id in _PROBED
        if service.id not in settings.models and (is_moved or has_key or is_probed):
            with suppress(UsageError):  # Picking one of its models says what is wrong with the address.
                endpoint = endpoint_of(preset := preset_at(service, ""))
                yield Source(service.id, preset, endpoint, is_guess=is_probed and endpoint.is_here)
    for name, preset in settings.models.items():
        if preset.provider != "local":
            with suppress(UsageError):
                yield Source(name, preset.sibling(""), endpoint_of(preset))


async def _is_listening(address: str) -> bool:
    url = urlsplit(address)
    port = url.port or (443 if url.scheme == "https" else 80)
    try:
        async with asyncio.timeout(_SECONDS_TO_CONNECT):
            _, writer = await asyncio.open_connection(url.hostname, port)
    except OSError:
        return False
    writer.close()
    return True
