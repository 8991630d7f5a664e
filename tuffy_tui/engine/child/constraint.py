"""Constrains sampling with a GBNF grammar."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tuffy_tui.engine.child.native import Pointer, api
from tuffy_tui.engine.child.vocabulary import Vocabulary

_CANDIDATE = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])


class Candidates:
    """Tokens and their logits, in the form that llama.cpp's samplers work on."""

    def __init__(self, tokens: Any, logits: Any) -> None:
        self.data = np.zeros(len(tokens), _CANDIDATE)
        self.data["id"], self.data["logit"] = tokens, logits
        pointer = self.data.ctypes.data_as(api.llama_token_data_p)
        self._array = api.llama_token_data_array(data=pointer, size=len(tokens), selected=-1, sorted=False)

    def apply(self, sampler: Pointer) -> None:
        api.llama_sampler_apply(sampler, ctypes.byref(self._array))

    @property
    def selected(self) -> int:
        return int(self._array.data[self._array.selected].id)


class Constraint:
    def __init__(self, sampler: Pointer) -> None:
        self._sampler = sampler

    @classmethod
    def of(cls, grammar: str, vocabulary: Vocabulary) -> "Constraint | None":
        """Compile a grammar. `None` if llama.cpp refuses it."""
        sampler = api.llama_sampler_init_grammar(vocabulary.pointer, grammar.encode(), b"root")
        return cls(sampler) if sampler else None

    def allows(self, token: int) -> bool:
        one = Candidates([token], [0.0])
        one.apply(self._sampler)
        return math.isfinite(one.data["logit"][0])

    def accept(self, tokens: Sequence[int]) -> bool:
        """Advance over `tokens`. Returns False at the first that does not fit, on which llama.cpp would abort."""
        for token in tokens:
            if not self.allows(token):
                return False
            api.llama_sampler_accept(self._sampler, token)
        return True

    def narrow(self, candidates: Candidates) -> None:
        candidates.apply(self._sampler)

    def free(self) -> None:
        api.llama_sampler_free(self._sampler)
