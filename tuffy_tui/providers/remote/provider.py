"""The provider for a model behind a server, in any of the five protocols."""

import asyncio
import json
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

import httpx

from tuffy_tui.config.known_services import SERVICES, service_of_provider
from tuffy_tui.config.presets import MIN_CONTEXT, Preset
from tuffy_tui.config.settings import suggestion
from tuffy_tui.core.errors import (
    KeyRefusedError,
    ProviderError,
    ServerOverflowError,
    ToolsRefusedError,
    TransientError,
    UnreachableError,
)
from tuffy_tui.core.events import Emit, Notice, Progress
from tuffy_tui.core.messages import Request, Usage
from tuffy_tui.core.paths import Paths
from tuffy_tui.models.endpoint import endpoint_of, service_at
from tuffy_tui.providers.base import Capabilities, Chunk, Provider, with_defaults
from tuffy_tui.providers.dialects.base import RemoteModel, dialect_for
from tuffy_tui.providers.remote import prices
from tuffy_tui.providers.remote.connection import HttpConnection
from tuffy_tui.providers.remote.estimate import Estimator, was_cut
from tuffy_tui.providers.remote.fields import Json
from tuffy_tui.providers.remote.keys import find_key
from tuffy_tui.providers.remote.negotiation import negotiate
from tuffy_tui.providers.remote.response_stream import ResponseStream
from tuffy_tui.providers.remote.vision import image_refusal, is_known_to_see, refuses_all_images
from tuffy_tui.text.formatting import encodable

# Too large a guess is corrected by the first overflow. Too small a one never is.
_WINDOW_OF_A_CLOUD, _WINDOW_OF_ANY_OTHER = 128_000, 32_768
_SMALLEST_GUESSED_WINDOW = 1024
_NO_TOOLS = (
    r"auto-tool-choice|--jinja|(not|n't|that) support (tool|function)|function calling is not (enabled|supported)"
    r"|tools?( use| calling| calls)?\W{1,2}(is |are )?(not |un)supported|unsupported (param|field)\w*\W+tools"
)
_MAKERS_OWN = r"gpt-(?!oss)|chatgpt|o\d|claude|gemini"
_SWITCHED_OFF = "{} has vision = false. Remove that, or pick a model that is marked vision, with /model."
_BLIND = "The server says that {} takes no images. Pick a model that is marked vision, with /model."


class RemoteProvider:
    is_local = False

    def __init__(self, model_id: str, preset: Preset, paths: Paths, key: str | None = None) -> None:
        """This may wait for the keyring, unless it is given the `key`."""
        self.id = model_id
        self.name = preset.name
        self.preset = preset
        self.window = preset.context or _WINDOW_OF_ANY_OTHER
        self.capabilities = Capabilities()
        self.is_unlisted = False
        self.listed: list[RemoteModel] = []
        self._paths = paths
        self._endpoint = endpoint_of(preset)
        self._key = find_key(self._endpoint, preset.name, paths) if key is None else (key, "the dialog")
        self._dialect = dialect_for(preset.provider, preset, self._endpoint.service)
        self._link: HttpConnection | None = None
        self._estimator = Estimator()
        self._price_lookup: asyncio.Task[prices.PriceSchedule] | None = None
        self._is_described = False
        self._has_failed_to_list = False
        self._overflows_in_a_row = 0
        self._has_warned_of_a_cut = False
        self._has_refused_images = False
        self._update_capabilities()

    @property
    def is_ready(self) -> bool:
        return self._link is not None and self._is_described

    @property
    def neighbours(self) -> list[str]:
        return [model.name for model in self.listed]

    async def load(self, emit: Emit, outgoing: Provider | None = None) -> None:
        """Connect and ask about the model. After a transient failure, guess, and ask again before the next turn."""
        emit(Progress("loading", self.name))
        try:
            self._link = self._link or await asyncio.to_thread(self._connect)
            try:
                await self._describe(emit)
            except ProviderError as error:
                is_for_listing_only = re.search("scope|permission", error.cause, re.IGNORECASE)
                is_key_wrong = isinstance(error, KeyRefusedError) and not is_for_listing_only
                if is_key_wrong or (outgoing and isinstance(error, UnreachableError)):
                    raise
                # Finding a server down is quick. A list that fails twice in other ways is not waited for again.
                is_worth_asking = isinstance(error, UnreachableError) or not self._has_failed_to_list
                self._is_described = not (isinstance(error, TransientError) and is_worth_asking)
                self._has_failed_to_list |= not isinstance(error, UnreachableError)
            await self._settle_window(emit)
        except BaseException:
            await self.unload()
            raise

    async def unload(self) -> None:
        http, self._link = self._link, None
        if self._price_lookup and self._price_lookup.cancel():
            await asyncio.wait([self._price_lookup])
            self._price_lookup = None
        if http:
            await http.close()

    async def count(self, request: Request) -> int:
        return self._estimator.count(request)

    def memory_bytes(self) -> None:
        return None

    async def learn_prices(self) -> None:
        if self._price_lookup:
            await asyncio.wait([self._price_lookup])

    def cost(self, usage: Usage) -> float | None:
        if prices := self.preset.prices or self._dialect.model.prices:
            return prices.cost(usage)
        service = self._dialect.service
        if service and not service.is_cloud and not self.host:
            return 0.0
        return self._price_lookup.result().cost(usage) if self._price_lookup and self._price_lookup.done() else None

    def as_sent(self, request: Request) -> dict[str, object]:
        return self._dialect.body(with_defaults(request, self.preset), self._room(request))

    async def preview(self, request: Request) -> str:
        return json.dumps(self.as_sent(request), ensure_ascii=False, indent=1)

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        http, dialect, request = self._link, self._dialect, with_defaults(request, self.preset)
        assert http
        sent: Json = {}

        async def send(body: Json) -> httpx.Response:
            nonlocal sent
            sent = body
            return await http.open(dialect.path, body, dialect.QUERY, self.preset.limits.first_token_timeout)

        try:
            response, notices = await negotiate(dialect, request, self._room(request), send, self.name)
            reply = ResponseStream(http, dialect, request)
            async with aclosing(response), aclosing(reply.pieces(response)) as pieces:
                for notice in notices:
                    yield notice
                async for piece in pieces:
                    yield piece
        except ServerOverflowError as overflow:
            self._learn_limit(request, overflow)
            raise
        except ProviderError as error:
            if refusal := image_refusal(error, request, sent, self.preset.model):
                self._has_refused_images |= refuses_all_images(refusal)
                self._update_capabilities()
                raise refusal from error
            if not (request.tools and re.search(_NO_TOOLS, error.cause, re.IGNORECASE)):
                raise
            self._dialect.model = self._dialect.model._replace(tools=False)
            self._update_capabilities()
            raise ToolsRefusedError(error.cause, error.remedy) from error
        finish, self._overflows_in_a_row = reply.finish(self._estimator.count(request)), 0
        if not finish.usage.estimated and (warning := self._calibrate(request, finish.usage.input_tokens)):
            yield warning
        if dialect.service is SERVICES["lmstudio"]:
            await self._learn_loaded_window()
        yield finish

    async def _learn_loaded_window(self) -> None:
        """Ask LM Studio which window it chose on loading the model. By default it truncates what does not fit."""
        assert self._link
        with suppress(ProviderError):
            listed = await self._dialect.models(self._link)
            window = next((each.window for each in listed if each.name == self.preset.model), 0)
            if window and window != self._dialect.model.window:
                self._dialect.model = self._dialect.model._replace(window=window)
                self.window = min(self.preset.context or window, window)

    def _connect(self) -> HttpConnection:
        return HttpConnection(self._endpoint, self._dialect.headers(*self._key), *self._key)

    async def _describe(self, emit: Emit) -> None:
        assert self._link
        http, dialect = self._link, self._dialect
        try:
            self.listed = await dialect.models(http)
        except ProviderError as error:
            if isinstance(error, KeyRefusedError | TransientError):
                raise
        if dialect.service is SERVICES["ollama"] and self._endpoint.provider != "ollama":
            await self._move_to_ollamas_own_api(emit)
            return
        dialect.model = dialect.fallback_model(self.listed)
        if model := await dialect.describe(http, self.listed):
            dialect.model = model
        elif self.listed:
            self.is_unlisted = True
            near = suggestion(self.preset.model, [each.name for each in self.listed])
            emit(Notice(f"{self._endpoint.title} does not list {self.preset.model}, but it will be tried.", near))
        self._is_described = True

    async def _move_to_ollamas_own_api(self, emit: Emit) -> None:
        """Switch dialect, since Ollama's OpenAI endpoint silently drops what does not fit in its default window."""
        assert self._link
        root = self._link.base.removesuffix("/v1")
        await self._link.close()
        self._endpoint = self._endpoint._replace(provider="ollama", bases=(root,))
        self._dialect = await asyncio.to_thread(dialect_for, "ollama", self.preset, SERVICES["ollama"])
        self._link = await asyncio.to_thread(self._connect)
        await self._describe(emit)

    async def _settle_window(self, emit: Emit) -> None:
        model, service, chosen = self._dialect.model, self._dialect.service, self.preset.context
        self._update_capabilities()
        is_all_known = (self.preset.prices or model.prices) and (chosen or model.window)
        if (price_list := self._price_list()) and not self._price_lookup and not is_all_known:
            self._price_lookup = asyncio.create_task(prices.look_up(price_list, self.preset.model, self._paths))
        known = min(filter(None, (chosen, model.window)), default=0)
        if not known and self._price_lookup:
            known = (await asyncio.shield(self._price_lookup)).window
        self.window = known or (_WINDOW_OF_A_CLOUD if service and service.is_cloud else _WINDOW_OF_ANY_OTHER)
        if self.preset.limits.max_cost is not None:
            await self.learn_prices()
            if self.cost(Usage(1)) is None:
                text = f"The price of {self.name} is unknown, so the spending cap counts only what its server reports."
                emit(Notice(text, "Set input_price and output_price in its preset.", "warning"))
        if chosen and self.window < chosen:
            emit(Notice(f"The server gives {self.name} {self.window:,} tokens, so that is the size of its context."))
        elif not known and self._is_described:
            text = f"The server does not say how large the context of {self.name} is, so {self.window:,} is assumed."
            emit(Notice(text, "If it turns out smaller, Tuffy adapts. Or set context in a preset."))

    def _update_capabilities(self) -> None:
        model, endpoint = self._dialect.model, self._endpoint
        self.origin = encodable(f"{endpoint.provider}:{endpoint.place}:{self.preset.model}")
        # The name marks Ollama's cloud models, which matters if the server could not be asked.
        is_relayed = endpoint.provider == "ollama" and re.search("[:-]cloud$", self.preset.model)
        self.host = (
            model.relayed_to or ("ollama.com" if is_relayed else "") or ("" if endpoint.is_here else endpoint.host)
        )
        chosen = self.preset.vision
        sees = False if self._has_refused_images else model.images if chosen is None else chosen
        why_not = "" if sees is not False else (_SWITCHED_OFF if chosen is False else _BLIND).format(self.name)
        is_a_guess = sees is None and not is_known_to_see(self.preset.model)
        self.capabilities = Capabilities(
            model.tools is not False, not why_not, model.reasons is not False, why_not, is_a_guess
        )._replace(
            cannot_stop_reasoning="always" in model.ways_to_think, schema_bars_calls=self._dialect.schema_bars_calls
        )

    def _price_list(self) -> str:
        """Which price list applies, if any. Behind a gateway, only a name that is plainly the maker's has its price."""
        service = self._dialect.service or service_of_provider(self.preset.provider)
        is_direct = self.preset.service or service_at(self._endpoint.host)
        return service.price_list if is_direct or re.match(_MAKERS_OWN, self.preset.model) else ""

    def _room(self, request: Request) -> int:
        """The tokens left for a reply, less a margin: the count is an estimate, and some servers refuse a large cap."""
        free = self.window - self._estimator.count(request)
        return max(1, free - min(free // 2, (self.window - free) // 4 + self.window // 16))

    def _learn_limit(self, request: Request, overflow: ServerOverflowError) -> None:
        if overflow.window and overflow.window >= MIN_CONTEXT:
            # Without a size, the room that was asked for the reply may be all that did not fit.
            cap = min(request.sampling.max_tokens or 0, self._room(request))
            self.window = min(self.window, overflow.window)
            self._estimator.learn_from_overflow(request, overflow.tokens or self.window - cap)
        else:
            refused = overflow.tokens or self._estimator.count(request)
            guess = refused // 2 if self._overflows_in_a_row else refused * 3 // 4
            self.window = min(self.window, max(guess, _SMALLEST_GUESSED_WINDOW))
        self._overflows_in_a_row += 1

    def _calibrate(self, request: Request, reported: int) -> Notice | None:
        if not was_cut(request, reported):
            self._estimator.learn(request, reported, self.window)
            return None
        has_warned, self._has_warned_of_a_cut = self._has_warned_of_a_cut, True
        sent = self._estimator.count(request)
        text = f"The server counted {reported:,} tokens where about {sent:,} were sent, so it may have cut the prompt."
        remedy = "Raise its context size, or set the preset's context to what it really serves."
        return None if has_warned else Notice(text, remedy, "warning")
