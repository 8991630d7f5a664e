"""The local models as a server offers them: with no chat, tools, memory or store."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from typing import NamedTuple, Self

from tuffy_tui.agent.config import ChatConfig
from tuffy_tui.agent.model.slot import ModelSlot
from tuffy_tui.app.model_list import ModelList
from tuffy_tui.app.served_requests import RequestPreparer
from tuffy_tui.app.services import Services
from tuffy_tui.config.launch import LaunchOptions
from tuffy_tui.core.errors import ContextOverflowError, ImageRefusedError, NoModelError, TemplateError, UsageError
from tuffy_tui.core.events import Emit, ReasoningDelta, TextDelta, TextWasReasoning
from tuffy_tui.core.messages import Message, Request, StopReason, Usage
from tuffy_tui.models.embedding_models import ENGLISH, RECALL_MODELS
from tuffy_tui.models.free_memory import with_fit
from tuffy_tui.models.library import Library
from tuffy_tui.models.listing import Listing
from tuffy_tui.providers.base import Finish, Provider, TextChunk
from tuffy_tui.text.formatting import one_line

_SECONDS_TO_SEARCH = 5
_MOST_CHARACTERS_A_TOKEN = 100  # A longer request is refused uncounted, since counting it would hold up the engine.


class ServedModel(NamedTuple):
    """A model on offer. A `window` of 0 is unknown."""

    id: str
    created: int
    window: int = 0
    sees: bool = False
    is_for_chat: bool = True


class Started(NamedTuple):
    """The model has accepted the request."""

    model: str


class Finished(NamedTuple):
    """The whole reply."""

    message: Message
    stop: StopReason
    usage: Usage
    reasoning_tokens: int


ReplyEvent = Started | TextDelta | ReasoningDelta | Finished


class Embeddings(NamedTuple):
    """Unit vectors of little-endian float32, and the tokens of all their texts."""

    model: str
    vectors: list[bytes]
    tokens: int


class ServedModels:
    """Answers requests in the order that they came, with one chat model loaded at a time. Make it with `opened`."""

    def __init__(self, services: Services, config: ChatConfig, emit: Emit) -> None:
        self.paths = services.paths
        self._services = services
        self._config = config
        self._emit = emit
        self._list = ModelList(services, config)
        self._slot = ModelSlot(self._make_provider, services.lock, {})
        self._preparer = RequestPreparer()
        self._turn, self._searching = asyncio.Lock(), asyncio.Lock()
        self._answering: set[asyncio.Task[None]] = set()
        self._loading: asyncio.Task[Provider] | None = None
        self._unloading: asyncio.Task[None] | None = None

    @classmethod
    @asynccontextmanager
    async def opened(cls, launch: LaunchOptions, emit: Emit) -> AsyncIterator[Self]:
        """`emit` gets the progress and the notices of loading. The working folder's workspace is never read."""
        services = Services(is_incognito=launch.incognito)
        models = cls(services, config := services.join(launch), emit)
        try:
            await services.read_settings(config)
            config.settings.valid()
            yield models
        finally:
            await models._close()

    async def listed(self) -> list[ServedModel]:
        """Search the disk, and list the chat models and then the embedding models."""
        await self._services.read_settings(self._config)
        async with self._searching:
            return await asyncio.to_thread(self._search)

    @contextmanager
    def reply(self, wanted: str | None, request: Request) -> Iterator[asyncio.Queue[ReplyEvent | Exception]]:
        """Queue a request. Its events end with `Finished` or an error, and leaving before that cancels it.

        The model never waits for its events to be read, so a stalled client holds up nobody.
        """
        events = asyncio.Queue[ReplyEvent | Exception]()
        is_finished = False

        def put(event: ReplyEvent | Exception) -> None:
            nonlocal is_finished
            is_finished = isinstance(event, Finished)
            events.put_nowait(event)

        self._answering.add(task := asyncio.create_task(self._answer(wanted, request, put)))
        task.add_done_callback(self._answering.discard)
        try:
            yield events
        finally:
            if not is_finished:  # Or else it is saving the cache.
                task.cancel()

    async def embed(self, wanted: str | None, texts: Sequence[str]) -> Embeddings:
        """Embed with a recall model. The English one is downloaded when it is first needed, if the settings allow."""
        embedder = self._services.embedder
        model = RECALL_MODELS.get(wanted) if wanted else await embedder.model() or ENGLISH
        if not model:
            raise NoModelError(f"No embedding model is called {one_line(str(wanted))}.", f"Use {ENGLISH.id}.")
        if model is ENGLISH:
            await embedder.ensure("", self._emit)
        if not await asyncio.to_thread(model.is_installed, self.paths):
            raise NoModelError(f"{model.id} is not downloaded.", f"Get it with: tuffy models pull {model.id}")
        return Embeddings(model.id, *await embedder.whole_vectors(texts, model))

    async def _answer(
        self, wanted: str | None, request: Request, put: Callable[[ReplyEvent | Exception], None]
    ) -> None:
        try:
            async with self._turn:
                try:
                    provider = await self._loaded(await self._id_of(wanted))
                    request = await self._preparer.prepared(request, provider, self._config.settings.vision.max_side)
                    await self._generate(provider, request, put)
                    await self._slot.save()
                finally:
                    if self._unloading:
                        self._unloading.cancel()
                    self._unloading = asyncio.create_task(self._unload_when_idle())
        except Exception as error:  # noqa: BLE001 - The reader of the events raises it.
            put(error)

    async def _generate(self, provider: Provider, request: Request, put: Callable[[ReplyEvent], None]) -> None:
        if _characters_in(request) > _MOST_CHARACTERS_A_TOKEN * provider.window:
            raise _overflow(provider, "far more")
        has_started, answer, reasoning, reasoning_tokens, tokens = False, list[str](), list[str](), 0, 0
        try:
            async with aclosing(provider.stream(request)) as chunks:
                async for chunk in chunks:
                    if not has_started:
                        has_started = True
                        put(Started(provider.id))
                    if isinstance(chunk, TextChunk):
                        tokens = chunk.tokens
                        reasoning_tokens = tokens if chunk.is_reasoning else reasoning_tokens
                        (reasoning if chunk.is_reasoning else answer).append(chunk.text)
                        put(ReasoningDelta(chunk.text) if chunk.is_reasoning else TextDelta(chunk.text))
                    elif isinstance(chunk, TextWasReasoning):
                        answer, reasoning, reasoning_tokens = [], reasoning + answer, tokens
                    elif isinstance(chunk, Finish):
                        calls = tuple(call for call in chunk.calls if call.name)  # A limit can cut one that early.
                        step = Message("assistant", "".join(answer), "".join(reasoning), (), calls, (), chunk.native)
                        self._preparer.remember(step, provider)
                        put(Finished(step, chunk.stop, chunk.usage, reasoning_tokens))
        except ContextOverflowError as error:
            raise _overflow(provider, str(await provider.count(request))) from error
        except TemplateError as error:
            raise UsageError(error.cause, "It may not accept these roles in this order.") from error
        except ImageRefusedError as error:
            raise UsageError(error.cause, error.remedy) from error

    async def _id_of(self, wanted: str | None) -> str:
        """The id of a listed model. The name is only compared, so it can never reach a path or a server."""
        await self._services.read_settings(self._config)
        library = self._list.library
        ids = [each.id for each in await asyncio.to_thread(_local_listings, library)]
        if not ids:
            raise NoModelError("There is no local model yet.", "Get one with: tuffy models pull")
        name = wanted or (ids[0] if len(ids) == 1 else await asyncio.to_thread(library.default_id))
        matches = [name] if name in ids else [each for each in ids if each.lower() == name.lower()]
        if len(matches) != 1:
            cause = f"No local model is called {one_line(name)}." if name else "The request names no model."
            raise NoModelError(cause, f"Use one of: {', '.join(ids)}.")
        return matches[0]

    async def _loaded(self, model_id: str) -> Provider:
        """Load the model. That outlasts a cancel, or a client with a short timeout would never get an answer."""
        if self._loading:
            await asyncio.wait([self._loading])
        self._loading = asyncio.create_task(self._slot.switch(model_id, self._emit))
        return await asyncio.shield(self._loading)

    async def _make_provider(self, wanted: str, _current: Provider | None, _is_helper: bool) -> Provider:
        provider = await self._list.make_provider(wanted, None, is_helper=False)
        if not provider.is_local:  # The settings have changed since it was listed.
            raise NoModelError(f"{wanted} is no longer a local model.", "Use another.")
        return provider

    async def _unload_when_idle(self) -> None:
        if minutes := self._config.settings.speed.unload_after_minutes:
            await asyncio.sleep(60 * minutes)
            async with self._turn:
                await self._slot.rest()

    def _search(self) -> list[ServedModel]:
        library, loaded, served = self._list.library, self._slot.provider, []
        library.search(seconds=_SECONDS_TO_SEARCH)
        for each in with_fit(library, _local_listings(library), self._config.launch.context):
            window, sees = each.fit.plan.window if each.fit else 0, bool(each.sight and not each.sight.reason)
            if loaded and loaded.id == each.id and loaded.is_ready:
                window, sees = loaded.window, loaded.capabilities.images
            served.append(ServedModel(each.id, _changed_at(each.model), window, sees))
        for model in (each for each in RECALL_MODELS.values() if each.is_installed(self.paths)):
            served.append(ServedModel(model.id, _changed_at(model.folder(self.paths)), is_for_chat=False))
        return served

    async def _close(self) -> None:
        for task in (*self._answering, self._loading):
            if task and task.cancel():
                await asyncio.wait([task])
        if self._unloading and self._unloading.cancel():
            await asyncio.wait([self._unloading])
        await self._services.leave(self._config, self._slot)


def _local_listings(library: Library) -> list[Listing]:
    """The presets and downloads whose file is there, and the models of other apps that should load."""
    own = library.listings()
    found = (each for each in library.found(own) if each.find and each.find.should_load)
    return [each for each in (*own, *found) if each.provider == "local" and each.size is not None]


def _changed_at(path: str | os.PathLike[str]) -> int:
    with suppress(OSError):
        return int(os.path.getmtime(path))  # noqa: PTH204
    return 0


def _characters_in(request: Request) -> int:
    return sum(len(each.text) + sum(len(result.text) for result in each.results) for each in request.messages)


def _overflow(provider: Provider, tokens: str) -> ContextOverflowError:
    """Worded as OpenAI's is, since clients read the figures from it."""
    cause = (
        f"This model's maximum context length is {provider.window} tokens. The messages resulted in {tokens} tokens."
    )
    return ContextOverflowError(cause, "Shorten them, or start the server with a larger --context.")
