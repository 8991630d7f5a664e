"""Samples the next token."""

from collections import deque
from typing import Any

import numpy as np

from tuffy_tui.core.messages import Sampling
from tuffy_tui.engine.child.constraint import Candidates
from tuffy_tui.engine.child.native import api
from tuffy_tui.engine.child.vocabulary import Vocabulary

DEFAULTS = Sampling(temperature=0.7, top_p=0.95, top_k=40, min_p=0.05, repeat_penalty=1.0, presence_penalty=0.0)
_PENALISED_TOKENS = 64
_GROUPS = 1024


def likeliest(logits: Any, count: int) -> Any:
    """The `count` likeliest tokens and a few more, sorted by id. It is many times quicker than a partial sort."""
    if not 0 < count <= _GROUPS <= len(logits):
        return np.arange(len(logits))
    # Each of `count` groups has a logit that reaches the bar, so the best `count` of all reach it too.
    peaks = logits[: len(logits) - len(logits) % _GROUPS].reshape(-1, _GROUPS).max(axis=0)
    return np.flatnonzero(~(logits < np.partition(peaks, -count)[-count]))  # Negated, so NaNs give no empty list.


class Sampler:
    """llama.cpp's sampler chain. For speed, it is given only the tokens that it could pick."""

    def __init__(self, wanted: Sampling, vocabulary: Vocabulary, grammar: str = "") -> None:
        sampling = wanted.over(DEFAULTS)
        frequency_penalty = sampling.frequency_penalty or 0.0
        stages = [
            api.llama_sampler_init_penalties(
                vocabulary.size,
                _PENALISED_TOKENS,
                sampling.repeat_penalty,
                frequency_penalty,
                sampling.presence_penalty,
            )
        ]
        if grammar:
            stages.append(api.llama_sampler_init_grammar(vocabulary.pointer, grammar.encode(), b"root"))
        if sampling.temperature:
            stages += [
                api.llama_sampler_init_top_k(sampling.top_k),
                api.llama_sampler_init_top_p(sampling.top_p, 1),
                api.llama_sampler_init_min_p(sampling.min_p, 1),
                api.llama_sampler_init_temp(sampling.temperature),
                api.llama_sampler_init_dist(api.LLAMA_DEFAULT_SEED if sampling.seed is None else sampling.seed),
            ]
        else:
            stages.append(api.llama_sampler_init_greedy())
        self._chain = api.llama_sampler_chain_init(api.llama_sampler_chain_default_params())
        for stage in stages:
            api.llama_sampler_chain_add(self._chain, stage)
        has_penalties = sampling.repeat_penalty != 1 or sampling.presence_penalty or frequency_penalty
        self._penalised: deque[int] = deque(maxlen=_PENALISED_TOKENS if has_penalties else 0)
        self._shortlist_size = 0 if grammar else (sampling.top_k or 0) if sampling.temperature else 1  # 0 is all.

    def sample(self, logits: Any) -> int:
        # A penalty can move a token out of the best, and a negative one can move it in.
        tokens = likeliest(logits, self._shortlist_size and self._shortlist_size + len(self._penalised))
        if self._penalised and len(tokens) < len(logits):
            tokens = np.union1d(tokens, self._penalised)
        return self.pick(tokens, logits[tokens] if len(tokens) < len(logits) else logits)

    def pick(self, tokens: Any, logits: Any) -> int:
        candidates = Candidates(tokens, logits)
        candidates.apply(self._chain)
        return candidates.selected

    def accept(self, token: int) -> None:
        api.llama_sampler_accept(self._chain, token)
        self._penalised.append(token)

    def close(self) -> None:
        api.llama_sampler_free(self._chain)
