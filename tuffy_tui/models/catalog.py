"""The models that Tuffy offers to download."""

from typing import NamedTuple

from tuffy_tui.config.settings import suggestion
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.messages import Sampling
from tuffy_tui.models.machine import Machine
from tuffy_tui.models.sizing import guessed_fit, least_memory
from tuffy_tui.text.formatting import short_size

Q4_SHARE = 0.29  # Of the size of the 16-bit weights.


class CatalogEntry(NamedTuple):
    """A model that can be downloaded."""

    id: str
    title: str
    memory_class: int  # The GB of memory that it is meant for.
    repo: str
    file: str | None  # `None` if it is converted from safetensors.
    download_gb: float
    sampling: Sampling
    think: bool | None = None
    licence: str = "Apache-2.0"

    @property
    def model_name(self) -> str:
        """Its name in the library, once it is there."""
        return self.file.removesuffix(".gguf") if self.file else f"{self.repo.split('/')[1]}-Q4_0"

    @property
    def sees(self) -> bool:
        """Whether its repository has a vision projector."""
        return self.id.startswith(("qwen3.", "gemma-4"))

    @property
    def download_size(self) -> str:
        return short_size(self.download_gb * 1e9)

    @property
    def size(self) -> int:
        """The bytes of the model's file, after any conversion."""
        return int(self.download_gb * 1e9 * (1 if self.file else Q4_SHARE))

    def fit_note(self, machine: Machine) -> str:
        if self.memory_class > _class_by_memory(machine):
            return f"needs {self.memory_class} GB of memory"
        if guessed_fit(self.size, machine.free_memory) == "too big":
            return f"needs {short_size(least_memory(self.size))} free"
        if self.memory_class > _class_by_speed(machine):
            return "slow on this machine"
        if self is offers(machine)[0]:
            return "best fit for this machine"
        return "" if self.file else f"converted here, to {short_size(self.size)}"


_QWEN = Sampling(temperature=1.0, top_p=0.95, top_k=20, min_p=0.0, presence_penalty=1.5)
_QWEN_SMALL = Sampling(temperature=1.0, top_p=1.0, top_k=20, min_p=0.0, presence_penalty=2.0)
_QWEN_DENSE = Sampling(temperature=1.0, top_p=0.95, top_k=20)
_GEMMA = Sampling(temperature=1.0, top_p=0.95, top_k=64)
_GPT_OSS = Sampling(temperature=1.0, top_p=1.0)
_LFM = Sampling(temperature=0.1, top_k=50, repeat_penalty=1.1)
_SMOL = Sampling(temperature=0.3, top_p=0.9, repeat_penalty=1.05)
_SMOL3 = Sampling(temperature=0.6, top_p=0.95)

# Largest class first, and within a class the first choice first.
# fmt: off
CATALOG = (
    CatalogEntry("qwen3.6-35b-a3b", "Qwen3.6 35B-A3B", 32, "unsloth/Qwen3.6-35B-A3B-GGUF",
                 "Qwen3.6-35B-A3B-UD-Q4_K_M.gguf", 22.13, _QWEN),
    CatalogEntry("gemma-4-26b-a4b", "Gemma 4 26B-A4B", 32, "unsloth/gemma-4-26B-A4B-it-qat-GGUF",
                 "gemma-4-26B-A4B-it-qat-UD-Q4_K_XL.gguf", 14.25, _GEMMA),
    CatalogEntry("qwen3.8-27b", "Qwen3.8 27B", 32, "ggml-org/Qwen3.8-27B-GGUF",
                 "Qwen3.8-27B-Q4_K_M.gguf", 18.97, _QWEN_DENSE),
    CatalogEntry("qwen3.5-9b", "Qwen3.5 9B", 16, "unsloth/Qwen3.5-9B-GGUF",
                 "Qwen3.5-9B-Q4_K_M.gguf", 5.68, _QWEN),
    CatalogEntry("gemma-4-12b", "Gemma 4 12B", 16, "unsloth/gemma-4-12B-it-qat-GGUF",
                 "gemma-4-12B-it-qat-UD-Q4_K_XL.gguf", 6.72, _GEMMA),
    CatalogEntry("gpt-oss-20b", "gpt-oss 20B", 16, "ggml-org/gpt-oss-20b-GGUF",
                 "gpt-oss-20b-MXFP4.gguf", 12.11, _GPT_OSS),
    CatalogEntry("qwen3.5-4b", "Qwen3.5 4B", 8, "unsloth/Qwen3.5-4B-GGUF",
                 "Qwen3.5-4B-Q4_K_M.gguf", 2.74, _QWEN),
    CatalogEntry("gemma-4-e2b", "Gemma 4 E2B", 8, "google/gemma-4-E2B-it-qat-q4_0-gguf",
                 "gemma-4-E2B_q4_0-it.gguf", 3.35, _GEMMA),
    CatalogEntry("smollm3-3b", "SmolLM3 3B", 8, "HuggingFaceTB/SmolLM3-3B",
                 None, 6.15, _SMOL3, think=False),
    CatalogEntry("qwen3.5-2b", "Qwen3.5 2B", 4, "unsloth/Qwen3.5-2B-GGUF",
                 "Qwen3.5-2B-Q4_K_M.gguf", 1.28, _QWEN_SMALL, think=False),
    CatalogEntry("lfm3-1.7b", "LFM3 1.7B", 4, "LiquidAI/LFM3-1.7B-GGUF",
                 "LFM3-1.7B-Q4_K_M.gguf", 1.10, _LFM, licence="LFM Open License 1.0"),
    CatalogEntry("qwen3.5-0.8b", "Qwen3.5 0.8B", 4, "unsloth/Qwen3.5-0.8B-GGUF",
                 "Qwen3.5-0.8B-Q4_K_M.gguf", 0.53, _QWEN_SMALL, think=False),
    CatalogEntry("smollm2-1.7b", "SmolLM2 1.7B", 4, "HuggingFaceTB/SmolLM2-1.7B-Instruct",
                 None, 3.42, _SMOL),
)
# fmt: on


def _class_by_memory(machine: Machine) -> int:
    # A "16 GB" machine reports a little less than 16 GiB.
    return next((size for size in (32, 16, 8) if machine.total_memory >= size * 0.9 * 2**30), 4)


def _class_by_speed(machine: Machine) -> int:
    """The largest memory class that the machine should run about as fast as a person reads."""
    return 32 if machine.has_gpu or machine.cores >= 8 else 8 if machine.cores >= 4 else 4


def offers(machine: Machine) -> list[CatalogEntry]:
    """The entries that suit the machine and fit in its free memory, best first. If none does, the smallest."""
    largest = min(_class_by_memory(machine), _class_by_speed(machine))
    fits = {entry: guessed_fit(entry.size, machine.free_memory) for entry in CATALOG if entry.memory_class <= largest}
    fitting = [entry for verdict in ("should fit", "tight") for entry in fits if fits[entry] == verdict]
    return fitting or [min(CATALOG, key=lambda entry: entry.size)]


def entry_for(model_name: str) -> CatalogEntry | None:
    return next((entry for entry in CATALOG if entry.model_name == model_name), None)


def entry_named(wanted: str) -> CatalogEntry:
    for entry in CATALOG:
        if wanted.lower() in (entry.id, entry.repo.lower()):
            return entry
    remedy = suggestion(wanted, [entry.id for entry in CATALOG])
    remedy = remedy or "See it with `tuffy models list`, or name a hub repository as OWNER/NAME[:QUANT]."
    raise UsageError(f"The catalog has no {wanted}.", remedy)
