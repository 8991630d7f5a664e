"""Runs a 12-layer MiniLM encoder from its safetensors file, with numpy alone."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from tuffy_tui.models.convert import read_index

_LAYERS, _HEADS, _EPSILON = 12, 12, 1e-12


class Bert:
    """The table of word embeddings is most of the file, and stays on disk."""

    def __init__(self, file: Path) -> None:
        tensors = read_index(file)
        words = tensors.pop("embeddings.word_embeddings.weight")
        self._words = np.memmap(file, "<f4", "r", words.offset, words.shape)
        self._weights = {name: each.load() for name, each in tensors.items() if name.endswith(("weight", "bias"))}

    def encode(self, tokens: Any) -> Any:
        """The last hidden state of each token."""
        positions = self._weights["embeddings.position_embeddings.weight"][: len(tokens)]
        segment = self._weights["embeddings.token_type_embeddings.weight"][0]
        states = self._normalised("embeddings", self._words[tokens] + positions + segment)
        for layer in (f"encoder.layer.{number}" for number in range(_LAYERS)):
            attended = self._linear(f"{layer}.attention.output.dense", self._attention(layer, states))
            states = self._normalised(f"{layer}.attention.output", states + attended)
            wide = _gelu(self._linear(f"{layer}.intermediate.dense", states))
            states = self._normalised(f"{layer}.output", states + self._linear(f"{layer}.output.dense", wide))
        return states

    def _attention(self, layer: str, states: Any) -> Any:
        query, key, value = (
            self._linear(f"{layer}.attention.self.{name}", states).reshape(len(states), _HEADS, -1).swapaxes(0, 1)
            for name in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(1, 2) / math.sqrt(key.shape[-1])
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return (shares / shares.sum(axis=-1, keepdims=True) @ value).swapaxes(0, 1).reshape(states.shape)

    def _linear(self, name: str, states: Any) -> Any:
        return states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _normalised(self, name: str, states: Any) -> Any:
        scaled = (states - states.mean(axis=-1, keepdims=True)) / np.sqrt(states.var(axis=-1, keepdims=True) + _EPSILON)
        return scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


def _gelu(values: Any) -> Any:
    """The tanh approximation, since numpy has no erf."""
    return 0.5 * values * (1 + np.tanh(math.sqrt(2 / math.pi) * values * (1 + 0.044715 * values * values)))
