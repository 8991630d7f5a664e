"""Stores the results of `tuffy models tune`, for each model file and machine."""

import hashlib
import json
import os
import platform
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tuffy_tui.config.presets import Preset
from tuffy_tui.config.settings import PRESET_RULES
from tuffy_tui.core.errors import StoreError
from tuffy_tui.core.paths import Paths, abbreviated, write_whole
from tuffy_tui.models.machine import this_machine


class Tuning(NamedTuple):
    """The fastest settings, with `None` where the default was not beaten. `threads` are those for generation."""

    threads: int | None = None
    reading_threads: int | None = None
    flash_attention: bool | None = None
    batch: int | None = None
    cache_type: str | None = None

    @property
    def winners(self) -> dict[str, object]:
        return {name: value for name, value in self._asdict().items() if value is not None}

    def applied_to(self, preset: Preset) -> Preset:
        """Fill in what the preset leaves open, where that is compatible: a quantised cache needs flash attention."""
        flash = preset.flash_attention
        cache_type = preset.cache_type or (None if flash is False else self.cache_type)
        if flash is None and cache_type in (None, "f16"):
            flash = self.flash_attention
        threads, batch = preset.threads or self.threads, preset.batch or self.batch
        return replace(preset, threads=threads, batch=batch, cache_type=cache_type, flash_attention=flash)


class TuningStore:
    """The saved tuning of one model file on this machine. Machines that share a home folder each keep their own."""

    def __init__(self, paths: Paths, model: Path, *, has_gpu: bool = False) -> None:
        self._model = model.resolve()
        self._has_gpu = has_gpu
        # Not the host's name, which changes with the network on a laptop, and with each start of a container.
        machine = this_machine()
        key = ascii((str(self._model), platform.machine(), os.cpu_count(), machine.cores, machine.total_memory >> 30))
        self._file = paths.data / "tuning" / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.json"

    def recall(self) -> Tuning:
        """Load the tuning. One that is damaged, or is for another file or engine, counts as none."""
        with suppress(OSError, ValueError, TypeError, KeyError, AttributeError, ImportError, RecursionError):
            saved = json.loads(self._file.read_bytes())
            winners = saved["winners"]
            is_valid = all(PRESET_RULES[key.removeprefix("reading_")].accepts(winners[key]) for key in winners)
            if is_valid and saved["for"] == self._fingerprint():
                return Tuning(**winners)
        return Tuning()

    def keep(self, tuning: Tuning) -> None:
        record = {"for": self._fingerprint(), "winners": tuning.winners}
        try:
            write_whole(self._file, json.dumps(record, indent=2).encode())
        except OSError as error:
            raise self._failure(error) from error

    def forget(self) -> bool:
        try:
            self._file.unlink()
        except FileNotFoundError:
            return False
        except OSError as error:
            raise self._failure(error) from error
        return True

    def _fingerprint(self) -> dict[str, object]:
        from importlib.metadata import version

        facts = self._model.stat()
        file = {"model": str(self._model), "size": facts.st_size, "changed": facts.st_mtime_ns}
        return file | {"engine": version("llama-cpp-python"), "gpu": self._has_gpu}

    def _failure(self, error: OSError) -> StoreError:
        cause = f"{abbreviated(self._file)} cannot be changed: {error.strerror}."
        return StoreError(cause, "Check the free disk space, and the folder's permissions.")
