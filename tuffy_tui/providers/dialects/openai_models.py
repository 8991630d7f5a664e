"""The model list of OpenAI and of the servers that imitate it, each of which adds fields of its own."""

import re
from collections.abc import Sequence
from contextlib import suppress

from tuffy_tui.config.known_services import SERVICES
from tuffy_tui.config.presets import Prices
from tuffy_tui.core.errors import ProviderError
from tuffy_tui.providers.dialects.base import Dialect, RemoteModel
from tuffy_tui.providers.dialects.quirks import QUIRKS
from tuffy_tui.providers.remote.connection import HttpConnection
from tuffy_tui.providers.remote.fields import Json, amount_at, at, count_at, flag_at, names_at, objects_at, text_at

_NOT_FOR_CHAT = re.compile(
    "embed|rerank|whisper|transcribe|(^|-)tts|realtime|dall-e|gpt-image|^sora|moderation|^(babbage|davinci)-"
)
_HIGHEST_PRICE = 2000  # For a million tokens. A higher one was not given per token, as OpenRouter's are.
_WINDOWS = ("max_model_len", "context_length", "context_window", "max_context_length")


class OpenAIListing(Dialect):
    """A dialect that lists models at `/models`. That also sets an unknown `service`, if the list reveals it."""

    async def models(self, http: HttpConnection) -> list[RemoteModel]:
        page = await http.fetch_json("models")
        if not isinstance(page, list) and not (isinstance(page, dict) and "data" in page):
            raise http.not_an_api("")
        entries = [entry for entry in objects_at(page, "data") or objects_at(page) if text_at(entry, "id")]
        owners = {text_at(entry, "owned_by") for entry in entries}
        self.recognised = next((SERVICES[id] for id, each in QUIRKS.items() if each.owner in owners - {""}), None)
        self.service = self.service or self.recognised
        if not self.service and entries and not _model(entries[0]).window:
            with suppress(ProviderError):  # Ollama gives each model's namespace as its owner.
                if any(text_at(each, "digest") for each in objects_at(await http.fetch_json("../api/tags"), "models")):
                    self.service = SERVICES["ollama"]
        chatting = [entry for entry in entries if flag_at(entry, "capabilities", "completion_chat") is not False]
        models = {entry["id"]: _model(entry) for entry in chatting if not _NOT_FOR_CHAT.search(entry["id"])}
        if self._is("lmstudio"):
            with suppress(ProviderError):  # Older versions lack this page.
                for entry in objects_at(await http.fetch_json("../api/v1/models"), "models"):
                    models |= {each.name: each for each in _lm_studio_models(entry) if each.name in models}
        return list(models.values())

    async def describe(self, http: HttpConnection, listed: Sequence[RemoteModel]) -> RemoteModel | None:
        name = self.preset.model
        # OpenRouter takes a suffix such as :nitro, and llama-server answers to any name if it has one model.
        others = [each for each in listed if self._is("openrouter") and each.name == name.partition(":")[0]]
        others += listed if self._is("llama-server") and len(listed) == 1 else ()
        model = await super().describe(http, listed) or next(iter(others), None)
        if self._is("llama-server") or not (self.service or (model and model.window)):
            # Its list has only the trained size. A router has to be told which model is meant.
            with suppress(ProviderError):
                properties = await http.fetch_json("../props", None, **({"model": name} if len(listed) > 1 else {}))
                if window := count_at(properties, "default_generation_settings", "n_ctx"):
                    self.service = SERVICES["llama-server"]
                    tools = flag_at(properties, "chat_template_caps", "supports_tool_calls")
                    return RemoteModel(name, window, tools=tools, images=flag_at(properties, "modalities", "vision"))
        return model

    def _is(self, service: str) -> bool:
        return self.service is SERVICES[service]


def _model(entry: Json) -> RemoteModel:
    parameters, inputs = names_at(entry, "supported_parameters"), names_at(entry, "architecture", "input_modalities")
    kinds = ("prompt", "completion", "input_cache_read", "input_cache_write")
    read, written, *cached = (price and price * 1e6 for price in (amount_at(entry, "pricing", kind) for kind in kinds))
    return RemoteModel(
        entry["id"],
        next(filter(None, (count_at(entry, field) for field in _WINDOWS)), 0),
        count_at(entry, "top_provider", "max_completion_tokens") or count_at(entry, "max_completion_tokens"),
        tools="tools" in parameters if parameters else flag_at(entry, "capabilities", "function_calling"),
        images="image" in inputs if inputs else flag_at(entry, "capabilities", "vision"),
        reasons="reasoning" in parameters if parameters else flag_at(entry, "capabilities", "reasoning"),
        prices=None if read is None or written is None or written > _HIGHEST_PRICE else Prices(read, written, *cached),
    )


def _lm_studio_models(entry: Json) -> list[RemoteModel]:
    """A model and its loaded instances. Until LM Studio loads one, its window is unknown, and far below the maximum."""
    instances = objects_at(entry, "loaded_instances")
    model = RemoteModel(
        text_at(entry, "key") or text_at(entry, "id"),
        count_at(instances, 0, "config", "context_length"),
        images=flag_at(entry, "capabilities", "vision"),
        reasons=bool(at(entry, "capabilities", "reasoning")) if at(entry, "capabilities") else None,
    )
    loaded = (
        model._replace(name=text_at(each, "id"), window=count_at(each, "config", "context_length"))
        for each in instances
    )
    return [model, *loaded]
