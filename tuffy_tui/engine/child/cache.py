"""A llama context's cache: which tokens it holds, and the cheapest sound way to make it hold others."""

import ctypes
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager

from tuffy_tui.core.errors import OutOfMemoryError, ProviderError
from tuffy_tui.engine.child import native
from tuffy_tui.engine.child.native import Pointer, api
from tuffy_tui.engine.limits import BATCH, SEQUENCES, checkpoints_kept
from tuffy_tui.engine.wire import CancelledError

_CHAT, _TRIAL = range(SEQUENCES)
_SMALLEST_BATCH = 32
_LARGEST_COPY = 2**30  # Past this, reading the chat again is safer than the memory that a copy takes.
_NO_SLOT, _ABORTED, _NO_MEMORY = 1, 2, -2
_NO_ABORT = api.ggml_abort_callback()


def shared_prefix(left: Sequence[int], right: Sequence[int]) -> int:
    pairs = enumerate(zip(left, right, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(left), len(right)))


class Cache:
    def __init__(self, model: Pointer, context: Pointer, *, on_gpu: bool) -> None:
        self.tokens: list[int] = []
        self._context = context
        self._memory = api.llama_get_memory(context)
        self._batch = api.llama_batch_init(BATCH, 0, 1)
        self._sliding_window: int = api.llama_model_n_swa(model)
        self._is_recurrent = api.llama_model_is_recurrent(model) or api.llama_model_is_hybrid(model)
        self.needs_checkpoints = bool(self._is_recurrent or self._sliding_window)
        self.can_drop = not self._is_recurrent
        self._checkpoints: dict[int, ctypes.Array[ctypes.c_uint8]] = {}
        self._batch_size = 2 * _SMALLEST_BATCH
        # An aborted batch cannot be cut out of a recurrent state, so that reads into a copy, kept on success.
        # A sliding window cannot do so, since cells that two sequences share are never recycled.
        self._reads_into_copy = self._is_recurrent and not self._sliding_window
        self._can_abort = not on_gpu and (self._reads_into_copy or not self._is_recurrent)
        # Where a batch can be aborted, its size only sets how often progress is shown.
        self._batch_seconds = 0.7 if self._can_abort else 0.1

    def rewind_for(self, prompt: Sequence[int]) -> int:
        """Keep as much as can be kept of what starts `prompt`, short of its last token, and return how much."""
        keep = min(shared_prefix(self.tokens, prompt), len(prompt) - 1)
        if keep < len(self.tokens) and not self._cut(keep):
            keep = self._restore(keep)
        self.tokens = self.tokens[:keep]
        self._checkpoints = {length: state for length, state in self._checkpoints.items() if length <= keep}
        return keep

    def read(
        self,
        prompt: Sequence[int],
        turning_points: Collection[int],
        is_cancelled: Callable[[], bool],
        on_progress: Callable[[int], None],
    ) -> None:
        """Evaluate the rest of `prompt`. A cancel keeps every batch that was finished.

        Later prompts are likely to part from this one at `turning_points`, so checkpoints are taken there.
        """
        stops = sorted({*turning_points, len(prompt)})
        # The hook slows decoding by up to a fifth, so it is set for reading alone.
        abort = api.ggml_abort_callback(lambda _: is_cancelled()) if self._can_abort else _NO_ABORT
        api.llama_set_abort_callback(self._context, abort, None)
        try:
            while (start := len(self.tokens)) < len(prompt):
                if start in stops:
                    self._save_checkpoint()
                if is_cancelled():
                    raise CancelledError
                end = min(start + self._batch_size, next(stop for stop in stops if stop > start))
                started = time.monotonic()
                self._read_batch(prompt[start:end], is_last=end == len(prompt))
                if end - start >= _SMALLEST_BATCH:
                    self._resize_batches((end - start) / max(time.monotonic() - started, 1e-6))
                on_progress(end)
        finally:
            api.llama_set_abort_callback(self._context, _NO_ABORT, None)

    @contextmanager
    def set_aside(self, prompt: Sequence[int]) -> Iterator[None]:
        """Put the cache back as it is now after a request for `prompt`, unless a cut will do that."""
        is_an_extension = not self.needs_checkpoints and shared_prefix(self.tokens, prompt) >= len(self.tokens) - 1
        size = 0 if is_an_extension or not self.tokens else api.llama_state_seq_get_size_ext(self._context, _CHAT, 0)
        state = (ctypes.c_uint8 * (size if size <= _LARGEST_COPY else 0))()
        is_saved = len(state) and api.llama_state_seq_get_data_ext(self._context, state, size, _CHAT, 0)
        tokens, checkpoints = self.tokens[:], dict(self._checkpoints)
        try:
            yield
        finally:
            if is_saved:
                api.llama_memory_clear(self._memory, False)
                is_back = api.llama_state_seq_set_data_ext(self._context, state, size, _CHAT, 0)
                self.tokens, self._checkpoints = (tokens, checkpoints) if is_back else ([], {})

    def append(self, token: int) -> None:
        self._check(self._decode([token], _CHAT, wants_logits=True))
        self.tokens.append(token)

    def extend(self, tokens: Sequence[int]) -> None:
        """Evaluate up to `BATCH` tokens at once, with logits for each: `llama_get_logits_ith(context, index)`."""
        self._check(self._decode(tokens, _CHAT, wants_logits=True, wants_all=True))
        self.tokens += tokens

    def drop(self, count: int) -> None:
        """Take back the last `count` tokens of the latest `extend`. Only a cache that `can_drop` may be asked."""
        if count:
            del self.tokens[-count:]
            api.llama_memory_seq_rm(self._memory, _CHAT, len(self.tokens), -1)

    def _read_batch(self, tokens: Sequence[int], *, is_last: bool) -> None:
        if self._reads_into_copy:
            api.llama_memory_seq_cp(self._memory, _CHAT, _TRIAL, -1, -1)
            status = self._decode(tokens, _TRIAL, wants_logits=is_last)
            if status == 0:
                api.llama_memory_seq_rm(self._memory, _CHAT, -1, -1)
                api.llama_memory_seq_cp(self._memory, _TRIAL, _CHAT, -1, -1)
            api.llama_memory_seq_rm(self._memory, _TRIAL, -1, -1)
        elif status := self._decode(tokens, _CHAT, wants_logits=is_last):
            api.llama_memory_seq_rm(self._memory, _CHAT, len(self.tokens), -1)
        self._check(status)
        self.tokens += tokens

    def _resize_batches(self, tokens_per_second: float) -> None:
        steps = int(tokens_per_second * self._batch_seconds) // _SMALLEST_BATCH
        self._batch_size = min(max(steps, 1) * _SMALLEST_BATCH, BATCH)

    def _decode(self, tokens: Sequence[int], sequence: int, *, wants_logits: bool, wants_all: bool = False) -> int:
        batch = self._batch
        batch.n_tokens = len(tokens)
        for index, token in enumerate(tokens):
            batch.token[index] = token
            batch.pos[index] = len(self.tokens) + index
            batch.n_seq_id[index] = 1
            batch.seq_id[index][0] = sequence
            batch.logits[index] = wants_all or (wants_logits and index == len(tokens) - 1)
        native.forget_errors()
        return int(api.llama_decode(self._context, batch))

    def _check(self, status: int) -> None:
        if status == _ABORTED:
            raise CancelledError
        if status:
            self.tokens, self._checkpoints = [], {}
            api.llama_memory_clear(self._memory, True)
            if status == _NO_MEMORY:
                raise OutOfMemoryError("Memory ran out in mid-reply.", "Use a smaller model, or a smaller --context.")
            reason = "its cache has no free slot" if status == _NO_SLOT else native.take_error()
            raise ProviderError(f"llama.cpp failed: {reason}.", "Send the message again, or pick another model.")

    def _cut(self, keep: int) -> bool:
        if self._is_recurrent:
            return False
        # With a sliding window llama.cpp agrees to any cut, even when what the next token must see is gone.
        oldest = api.llama_memory_seq_pos_min(self._memory, _CHAT)
        if self._sliding_window and oldest > max(0, keep - self._sliding_window + 1):
            return False
        return bool(api.llama_memory_seq_rm(self._memory, _CHAT, keep, -1))

    def _restore(self, limit: int) -> int:
        """Go back to the latest checkpoint within `limit` tokens, or else to the start."""
        if length := max((length for length in self._checkpoints if length <= limit), default=0):
            state = self._checkpoints[length]
            flags = api.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY
            is_restored = api.llama_state_seq_set_data_ext(self._context, state, len(state), _CHAT, flags)
            if is_restored and api.llama_memory_seq_rm(self._memory, _CHAT, length, -1):
                return length
        api.llama_memory_clear(self._memory, False)
        return 0

    def _save_checkpoint(self) -> None:
        """Save the part of the cache that cannot be cut back. The oldest, at the system prompt's end, goes last."""
        if not self.tokens or len(self.tokens) in self._checkpoints:
            return
        flags = api.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY
        state = (ctypes.c_uint8 * api.llama_state_seq_get_size_ext(self._context, _CHAT, flags))()
        if api.llama_state_seq_get_data_ext(self._context, state, len(state), _CHAT, flags):
            self._checkpoints[len(self.tokens)] = state
        while len(self._checkpoints) > checkpoints_kept(len(state)):
            del self._checkpoints[sorted(self._checkpoints)[1]]
