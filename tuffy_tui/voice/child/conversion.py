"""Converting Whisper's published safetensors to CTranslate2's int8 format, with numpy alone."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from tuffy_tui.core.errors import DownloadError, ModelFileError
from tuffy_tui.models.convert import read_index


def convert(source: Path, target: Path) -> None:
    """Convert atomically. `source` is deleted afterwards, and also if it turns out to be damaged."""
    from filelock import FileLock

    unfinished = target.with_name(f".{target.name}.incomplete")
    try:
        with FileLock(source.with_name(f"{source.name}.lock")):
            if not (target / "model.bin").exists():
                spec = _spec(source)
                unfinished.mkdir(exist_ok=True)
                spec.save(str(unfinished))
                shutil.rmtree(target, ignore_errors=True)
                unfinished.replace(target)
    except OSError as error:
        shutil.rmtree(unfinished, ignore_errors=True)
        cause = f"The speech model cannot be written: {error.strerror}."
        raise DownloadError(cause, "Check the free disk space, and try again.") from error
    except (ModelFileError, ValueError, KeyError) as error:
        shutil.rmtree(source, ignore_errors=True)
        raise ModelFileError("The speech model's files are damaged.", "Trying again downloads them afresh.") from error
    shutil.rmtree(source, ignore_errors=True)


def _spec(source: Path) -> Any:
    from ctranslate2.specs import WhisperSpec  # type: ignore[import-untyped]

    shape, generation, tokeniser = (
        json.loads((source / f"{name}.json").read_bytes()) for name in ("config", "generation_config", "tokenizer")
    )
    sizes = (f"{half}_{size}" for half in ("encoder", "decoder") for size in ("layers", "attention_heads"))
    spec = WhisperSpec(*(shape[size] for size in sizes))
    _Weights(source / "model.safetensors").fill(spec)
    ids = tokeniser["model"]["vocab"] | {token["content"]: token["id"] for token in tokeniser["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    spec.register_vocabulary(tokens + [f"<|{n / 50:.2f}|>" for n in range(shape["vocab_size"] - len(tokens))])
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.lang_ids = sorted(generation["lang_to_id"].values())
    spec.config.alignment_heads = []
    spec.register_file(str(source / "tokenizer.json"))
    spec.validate()
    spec.optimize(quantization="int8")
    return spec


class _Weights:
    def __init__(self, file: Path) -> None:
        self._tensors = read_index(file)

    def fill(self, spec: Any) -> None:
        self._layer(spec.encoder.conv1, "encoder.conv1")
        self._layer(spec.encoder.conv2, "encoder.conv2")
        spec.decoder.embeddings.weight = spec.decoder.projection.weight = self._load("decoder.embed_tokens.weight")
        for name, half in (("encoder", spec.encoder), ("decoder", spec.decoder)):
            half.position_encodings.encodings = self._load(f"{name}.embed_positions.weight")
            self._norm(half.layer_norm, f"{name}.layer_norm")
            for number, layer in enumerate(half.layer):
                prefix = f"{name}.layers.{number}"
                self._attention(layer.self_attention, f"{prefix}.self_attn", ("qkv",))
                if name == "decoder":
                    self._attention(layer.attention, f"{prefix}.encoder_attn", ("q", "kv"))
                self._layer(layer.ffn.linear_0, f"{prefix}.fc1")
                self._layer(layer.ffn.linear_1, f"{prefix}.fc2")
                self._norm(layer.ffn.layer_norm, f"{prefix}.final_layer_norm")

    def _load(self, name: str) -> Any:
        return self._tensors[f"model.{name}"].load().astype(np.float32, copy=False)

    def _layer(self, spec: Any, name: str) -> None:
        spec.weight, spec.bias = self._load(f"{name}.weight"), self._load(f"{name}.bias")

    def _norm(self, spec: Any, name: str) -> None:
        spec.gamma, spec.beta = self._load(f"{name}.weight"), self._load(f"{name}.bias")

    def _attention(self, spec: Any, name: str, fused: tuple[str, ...]) -> None:
        biases = {part: self._load(f"{name}.{part}_proj.bias") for part in "qv"}
        biases["k"] = np.zeros_like(biases["q"])  # Whisper's keys have none.
        for linear, parts in zip(spec.linear, fused, strict=False):
            linear.weight = np.concatenate([self._load(f"{name}.{part}_proj.weight") for part in parts])
            linear.bias = np.concatenate([biases[part] for part in parts])
        self._layer(spec.linear[-1], f"{name}.out_proj")
        self._norm(spec.layer_norm, f"{name}_layer_norm")
