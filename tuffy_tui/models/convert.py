"""Converts a Llama or SmolLM3 model from safetensors to an F16 GGUF file, without torch."""

import json
import math
import struct
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from tuffy_tui.core.errors import ModelFileError
from tuffy_tui.models.source_folder import FIND_A_GGUF, read_config
from tuffy_tui.models.tokeniser_export import write_tokeniser

_STORED_AS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}


@dataclass(frozen=True)
class Tensor:
    file: Path
    offset: int
    kind: str
    shape: tuple[int, ...]

    def load(self) -> NDArray[Any]:
        values = np.fromfile(self.file, _STORED_AS[self.kind], math.prod(self.shape), offset=self.offset)
        if self.kind == "BF16":  # The upper half of a float32.
            values = (values.astype("<u4") << 16).view("<f4")
        return values.reshape(self.shape)


def convert(folder: Path, target: Path, name: str, on_progress: Callable[[int, int], None]) -> int:
    """Convert the model in `folder`, and return its parameter count."""
    config = read_config(folder)
    stored = {key: each for file in sorted(folder.glob("model*.safetensors")) for key, each in read_index(file).items()}
    return write_llama(folder, config, stored, target, name, on_progress)


def write_llama(
    folder: Path,
    config: dict[str, Any],
    stored: dict[str, Tensor],
    target: Path,
    name: str,
    on_progress: Callable[[int, int], None],
) -> int:
    """Write the GGUF file one tensor at a time, so that memory holds no more than the largest."""
    writer = gguf.GGUFWriter(target, config.get("model_type", "llama"))
    try:
        tensors = _renamed(folder, stored, config["num_hidden_layers"])
        head_size = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
        writer.add_name(name)
        _write_shape(writer, config, head_size)
        write_tokeniser(writer, folder, config)
        stretch = _rope_stretch(config, head_size)
    except (KeyError, TypeError) as error:
        raise ModelFileError(f"The files of {name} lack {error}.", "Download the model again.") from error
    for tensor_name, tensor in tensors.items():
        kind = _written_as(tensor)
        writer.add_tensor_info(tensor_name, tensor.shape, kind, math.prod(tensor.shape) * kind.itemsize)
    if stretch is not None:
        writer.add_tensor_info("rope_freqs.weight", stretch.shape, stretch.dtype, stretch.nbytes)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for done, (tensor_name, tensor) in enumerate(tensors.items()):
            on_progress(done, len(tensors))
            values = tensor.load()
            if ".attn_q." in tensor_name or ".attn_k." in tensor_name:
                # transformers keeps a head's rotary pairs half a head apart, and llama.cpp side by side.
                values = values.reshape(-1, 2, head_size // 2, *tensor.shape[1:]).swapaxes(1, 2).reshape(tensor.shape)
            writer.write_tensor_data(values.astype(_written_as(tensor)))
        if stretch is not None:
            writer.write_tensor_data(stretch)
    finally:
        writer.close()
    return sum(math.prod(tensor.shape) for tensor in tensors.values())


def _written_as(tensor: Tensor) -> np.dtype[Any]:
    return np.dtype(np.float16 if len(tensor.shape) > 1 else np.float32)


def _renamed(folder: Path, stored: dict[str, Tensor], layers: int) -> dict[str, Tensor]:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    tensors = {}
    for name, tensor in stored.items():
        if name.endswith("rotary_emb.inv_freq"):
            continue
        ours = names.get_name(name, try_suffixes=(".weight", ".bias"))
        if ours is None or tensor.kind not in _STORED_AS:
            raise ModelFileError(f"The tensor {name} ({tensor.kind}) is not a plain Llama one.", FIND_A_GGUF)
        tensors[ours] = tensor
    needed = ["token_embd.weight", "output_norm.weight", *(f"blk.{layer}.ffn_down.weight" for layer in range(layers))]
    if not all(name in tensors for name in needed):
        raise ModelFileError(f"{folder.name} lacks some or all of its model*.safetensors files.", "Download them.")
    return tensors


def read_index(file: Path) -> dict[str, Tensor]:
    size = file.stat().st_size
    try:
        with file.open("rb") as stream:
            (length,) = struct.unpack("<Q", stream.read(8))
            index = json.loads(stream.read(min(length, size, 100_000_000)))
        index.pop("__metadata__", None)
        start = 8 + length
        if any(start + about["data_offsets"][1] > size for about in index.values()):
            raise ValueError("a tensor ends past the file")
        return {
            name: Tensor(file, start + about["data_offsets"][0], about["dtype"], tuple(about["shape"]))
            for name, about in index.items()
        }
    except (struct.error, ValueError, LookupError, TypeError, AttributeError) as error:
        raise ModelFileError(f"{file.name} is cut short or is no safetensors file.", "Download it again.") from error


def _rope(config: dict[str, Any]) -> dict[str, Any]:
    """The rotary settings, which newer and older versions of transformers keep in different places."""
    scaling = config.get("rope_parameters") or config.get("rope_scaling") or {}
    return {"rope_theta": config.get("rope_theta", 10_000), "rope_type": scaling.get("type", "default"), **scaling}


def _write_shape(writer: gguf.GGUFWriter, config: dict[str, Any], head_size: int) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config.get("num_key_value_heads") or config["num_attention_heads"])
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(float(_rope(config)["rope_theta"]))
    writer.add_vocab_size(config["vocab_size"])


def _rope_stretch(config: dict[str, Any], head_size: int) -> NDArray[np.float32] | None:
    """The divisor of each rotary frequency. Llama 3 scales the long wavelengths, and leaves the short ones."""
    rope = _rope(config)
    if rope["rope_type"] == "default":
        return None
    if rope["rope_type"] == "linear":
        return np.full(head_size // 2, rope["factor"], np.float32)
    if rope["rope_type"] != "llama3":
        raise ModelFileError(f"The rotary scaling {rope['rope_type']} cannot be converted.", FIND_A_GGUF)
    wavelengths = 2 * np.pi * float(rope["rope_theta"]) ** (np.arange(0, head_size, 2) / head_size)
    turns, low, high = (
        rope["original_max_position_embeddings"] / wavelengths,
        rope["low_freq_factor"],
        rope["high_freq_factor"],
    )
    unchanged = np.clip((turns - low) / (high - low), 0, 1)
    return np.asarray(1 / (unchanged + (1 - unchanged) / rope["factor"]), np.float32)
