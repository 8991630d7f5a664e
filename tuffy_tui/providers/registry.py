"""Which adapter serves which `provider` setting."""

from collections.abc import Callable
from importlib import import_module

from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.paths import Paths
from tuffy_tui.core.settings import Preset
from tuffy_tui.engine.client import ModelLock
from tuffy_tui.providers.base import Provider

# By name, so that only the adapter in use is imported.
_ADAPTERS = {
    "local": ("local", "LocalProvider"),
    "openai-chat": ("openai_chat", "OpenAIChatProvider"),
}


def make_provider(model_id: str, preset: Preset, lock: ModelLock, paths: Paths) -> Provider:
    """This imports the adapter, which is too slow for the UI's thread."""
    if preset.provider not in _ADAPTERS:
        raise UsageError(
            f"{preset.name} uses the provider {preset.provider}, which this version of Tuffy cannot talk to.",
            'Most services also have an OpenAI-compatible address: use it with provider = "openai-chat".',
        )
    module, name = _ADAPTERS[preset.provider]
    adapter: Callable[..., Provider] = getattr(import_module(f"{__package__}.{module}"), name)
    return adapter(model_id, preset, lock, paths) if preset.provider == "local" else adapter(model_id, preset)
