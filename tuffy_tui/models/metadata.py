"""The part of a GGUF header that the library shows, small enough to be cached."""

import os
import stat
from pathlib import Path
from typing import Any, NamedTuple

from tuffy_tui.core.errors import ModelFileError
from tuffy_tui.models.header import Header, parts_of, read_any_header
from tuffy_tui.models.names import quantisation_in
from tuffy_tui.text.formatting import one_line

# llama.cpp's numbers for the types of files.
_FILE_TYPES = dict(
    enumerate(
        """F32 F16 Q4_0 Q4_1 - - - Q8_0 Q5_0 Q5_1 Q2_K Q3_K_S Q3_K_M Q3_K_L Q4_K_S Q4_K_M Q5_K_S Q5_K_M Q6_K IQ2_XXS
        IQ2_XS Q2_K_S IQ3_XS IQ3_XXS IQ1_S IQ4_NL IQ3_S IQ3_M IQ2_S IQ2_M IQ4_XS IQ1_M BF16 - - - TQ1_0 TQ2_0
        MXFP4""".split()  # noqa: SIM905
    )
)
_KEPT = ("architecture", "type", "size_label", "license", "file_type")


class ModelMetadata(NamedTuple):
    """The cached facts about one GGUF file."""

    path: str
    real_path: str
    identity: str  # The same by whichever link the file is reached.
    stamp: str  # It changes when any part of the file does.
    size: int
    values: dict[str, Any]  # The header's, less the tokeniser's and long ones.
    has_template: bool = False
    has_tools: bool = False
    problem: str = ""  # Why the file cannot be loaded.

    @property
    def header(self) -> Header:
        return Header(Path(self.path), self.size, self.values)

    @property
    def quantisation(self) -> str:
        """From the file's name if possible, since the header has no number for mixtures such as Q4_K_XL."""
        number = self.values.get("general.file_type")
        stated = _FILE_TYPES.get(number, "") if isinstance(number, int) else ""
        return quantisation_in(Path(self.path).name) or stated.strip("-")

    @property
    def trained_window(self) -> int:
        return self.header.number("context_length")

    @property
    def is_for_chat(self) -> bool:
        """Not a projector, an adapter, a draft, an embedding model, or a model for speech or pictures."""
        header = self.header
        embeds = header.number("pooling_type") or header.get("attention.causal") is False
        is_model = self.values.get("general.type", "model") == "model" and header.architecture != "clip"
        return bool(self.problem or (is_model and header.number("block_count") and not (embeds or header.is_a_draft)))

    def general(self, key: str) -> str:
        return one_line(str(self.values.get(f"general.{key}", "")), 60)


def metadata_of(path: Path, known: ModelMetadata | None = None) -> ModelMetadata | None:
    """Read a file's metadata, or reuse `known` if the file has not changed. `None` if there is no such file."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    real = os.path.realpath(path)
    identity = f"{status.st_dev}:{status.st_ino}" if status.st_ino else real
    stamp = " ".join(map(_stamp, parts_of(path)[:1000]))
    if known and (known.real_path, known.stamp) == (real, stamp) and not known.problem:
        return known._replace(identity=identity)
    try:
        header = read_any_header(path, "keys")
    except ModelFileError as error:
        return ModelMetadata(str(path), real, identity, stamp, status.st_size, {}, problem=str(error))
    templates = [str(value) for key, value in header.values.items() if key.startswith("tokenizer.chat_template")]
    values = {key: value for key, value in header.values.items() if _is_kept(key, value, header.architecture)}
    has_tools = any("tools" in template for template in templates)
    return ModelMetadata(str(path), real, identity, stamp, header.size, values, bool(templates), has_tools)


def _stamp(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:
        return "missing"
    return f"{status.st_size}@{status.st_mtime_ns}"


def _is_kept(key: str, value: object, architecture: str) -> bool:
    if key.startswith("general."):
        return key.removeprefix("general.") in _KEPT and len(str(value)) <= 200
    numbers = value if isinstance(value, list) else [value]
    return key.startswith(f"{architecture}.") and all(isinstance(each, int) for each in numbers)
