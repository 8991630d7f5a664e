"""Picking the next token."""

from collections.abc import Iterator
from contextlib import contextmanager

from tuffy_tui.core.messages import Sampling
from tuffy_tui.engine.child.native import Pointer, api
from tuffy_tui.engine.child.vocabulary import Vocabulary

DEFAULTS = Sampling(temperature=0.7, top_p=0.95, top_k=40, min_p=0.05, repeat_penalty=1.0, presence_penalty=0.0)
_PENALISED_TOKENS = 64


@contextmanager
def sampler_chain(wanted: Sampling, vocabulary: Vocabulary, grammar: str = "") -> Iterator[Pointer]:
    sampling = wanted.over(DEFAULTS)
    stages = [
        api.llama_sampler_init_penalties(
            vocabulary.size, _PENALISED_TOKENS, sampling.repeat_penalty, 0.0, sampling.presence_penalty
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
    chain = api.llama_sampler_chain_init(api.llama_sampler_chain_default_params())
    for stage in stages:
        api.llama_sampler_chain_add(chain, stage)
    try:
        yield chain
    finally:
        api.llama_sampler_free(chain)
