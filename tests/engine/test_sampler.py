from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from tuffy_tui.core.messages import Sampling
from tuffy_tui.engine.child.sampler import Sampler

VOCABULARY = SimpleNamespace(size=5003)


@pytest.mark.parametrize(
    "sampling",
    [
        {"temperature": 0},
        {"temperature": 0, "repeat_penalty": 3},
        {"temperature": 1.5, "min_p": 0, "top_p": 1},
        {"top_k": 0},
        {"top_k": 3, "repeat_penalty": 2, "presence_penalty": 1},
        {"top_k": 3, "repeat_penalty": 0.5, "presence_penalty": -2},
    ],
    ids=str,
)
def test_the_shortlist_gives_the_token_that_the_whole_vocabulary_would(sampling):
    rng, wanted = np.random.default_rng(0), Sampling(seed=1, **sampling)
    favoured = rng.normal(0, 1, VOCABULARY.size)
    favoured[-2:] = 4  # Past the last whole group.
    with closing(Sampler(wanted, VOCABULARY)) as short, closing(Sampler(wanted, VOCABULARY)) as whole:
        for _ in range(150):
            logits = (favoured + rng.normal(0, 0.7, VOCABULARY.size)).astype(np.float32)
            token = short.sample(logits)
            assert token == whole.pick(np.arange(VOCABULARY.size), logits)
            short.accept(token)
            whole.accept(token)
