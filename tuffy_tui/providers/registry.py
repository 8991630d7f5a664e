"""Creates the provider for a preset."""

from tuffy_tui.config.presets import Preset
from tuffy_tui.config.sections import SpeedSettings
from tuffy_tui.core.paths import Paths
from tuffy_tui.engine.lock import ModelLock
from tuffy_tui.providers.base import Provider


def make_provider(model_id: str, preset: Preset, lock: ModelLock, paths: Paths, speed: SpeedSettings) -> Provider:
    """Call it off the UI's thread: it imports the provider's module and may ask the keyring, which are slow."""
    if preset.provider == "local":
        from tuffy_tui.providers.local import LocalProvider

        return LocalProvider(model_id, preset, lock, paths, speed)
    from tuffy_tui.providers.remote.provider import RemoteProvider

    return RemoteProvider(model_id, preset, paths)
