"""Times a model on random tokens, for `tuffy models tune`."""

import random
import time

from tuffy_tui.core.errors import ProviderError
from tuffy_tui.engine.child import native
from tuffy_tui.engine.child.loading import load_weights, make_context
from tuffy_tui.engine.child.native import Pointer, api
from tuffy_tui.engine.child.threads import ThreadController
from tuffy_tui.engine.options import LoadOptions
from tuffy_tui.engine.protocol import Job, Json


class TimingContext:
    def __init__(self, weights: Pointer, options: LoadOptions) -> None:
        self.context = make_context(weights, options)
        self.depth = 0
        self._options = options
        self._vocabulary_size = api.llama_vocab_n_tokens(api.llama_model_get_vocab(weights))
        self._random = random.Random(0)  # Varied tokens, since one alone would keep to the same few experts.

    def lap(self, read: int, write: int) -> tuple[float, float]:
        """The seconds to prefill `read` tokens and to generate `write` tokens, after those of earlier laps."""
        if self.depth + read + write > self._options.window:
            api.llama_memory_clear(api.llama_get_memory(self.context), False)
            self.depth = 0
        batch = self._options.batch
        reading = sum(self._evaluate(min(batch, read - start)) for start in range(0, read, batch))
        return reading, sum(self._evaluate(1) for _ in range(write))

    def close(self) -> None:
        api.llama_free(self.context)

    def _evaluate(self, count: int) -> float:
        tokens = (api.llama_token * count)(*(self._random.randrange(self._vocabulary_size) for _ in range(count)))
        started = time.perf_counter()
        if api.llama_decode(self.context, api.llama_batch_get_one(tokens, count)):
            raise ProviderError(f"llama.cpp failed: {native.take_error()}.", "Close other programs, and try again.")
        api.llama_synchronize(self.context)
        self.depth += count
        return time.perf_counter() - started


class Trials:
    """Serves a `SpeedTester`. The weights are loaded once, and shared by the contexts that are timed."""

    def __init__(self) -> None:
        self._weights: Pointer = None
        self._runners: list[tuple[TimingContext, ThreadController]] = []

    def load_weights(self, job: Job) -> None:
        self._weights = load_weights(LoadOptions(**job.args), lambda _: True)

    def set_runners(self, job: Job) -> None:
        while self._runners:
            self._runners.pop()[0].close()
        for options in job.args["options"]:
            runner = TimingContext(self._weights, LoadOptions(**options))
            self._runners.append((runner, ThreadController(runner.context, are_fixed=True)))

    def lap(self, job: Job) -> Json:
        runner, threads = self._runners[job.args["runner"]]
        with threads.unchanged(is_reading=job.args["read"] > 0):
            return {"seconds": runner.lap(job.args["read"], job.args["write"])}
