"""The KV cache of a llama context: which tokens it holds, and the cheapest safe way to change them."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import compress, count
from operator import ne
from typing import NamedTuple

from tuffy_tui.core.errors import OutOfMemoryError, ProviderError
from tuffy_tui.engine.child import native
from tuffy_tui.engine.child.batch_size import CpuBatchSize, GpuBatchSize
from tuffy_tui.engine.child.batches import Batches
from tuffy_tui.engine.child.image_tokens import cut_before, position_of
from tuffy_tui.engine.child.kv_copies import CHAT, SCRATCH, KvCopier, State
from tuffy_tui.engine.child.native import Pointer, api
from tuffy_tui.engine.child.prompt_images import Tile
from tuffy_tui.engine.child.threads import ThreadController
from tuffy_tui.engine.limits import BATCH, SMALLEST_BATCH, checkpoints_kept
from tuffy_tui.engine.protocol import CancelledError

LARGEST_COPY = 2**30  # Past this, prefilling again is safer than the memory that a copy takes.
_NO_SLOT, _ABORTED, _NO_MEMORY = 1, 2, -2
_GRID_ROPES = (api.LLAMA_ROPE_TYPE_MROPE, api.LLAMA_ROPE_TYPE_IMROPE)
_NO_ABORT = api.ggml_abort_callback()


def shared_prefix(left: Sequence[int], right: Sequence[int]) -> int:
    differences = map(ne, left, right)
    return next(compress(count(), differences), min(len(left), len(right)))


class SuspendedWork(NamedTuple):
    """A background request that was preempted: all its tokens, and the saved segment of them from `start` on."""

    tokens: list[int]
    start: int
    state: State


class Cache:
    """The KV cache. It counts in tokens, which include the cells of images, while llama.cpp counts in positions."""

    def __init__(self, model: Pointer, context: Pointer, *, on_gpu: bool, fixed_threads: bool) -> None:
        self._tokens: list[int] = []
        self._positionless = 0
        self._uses_mrope = api.llama_model_rope_type(model) in _GRID_ROPES
        self._context = context
        self._memory = api.llama_get_memory(context)
        self._threads = ThreadController(context, are_fixed=fixed_threads)
        self._batches = Batches(context, self._threads)
        self._sliding_window: int = api.llama_model_n_swa(model)
        self._is_recurrent = api.llama_model_is_recurrent(model) or api.llama_model_is_hybrid(model)
        self.needs_checkpoints = bool(self._is_recurrent or self._sliding_window)
        self.can_drop = not self._is_recurrent
        self._checkpoints: dict[int, State] = {}
        self._branch_points: Collection[int] = ()
        self.suspended: SuspendedWork | None = None
        self.states = KvCopier(context, has_checkpoints=self.needs_checkpoints)
        # An aborted batch cannot be cut out of a recurrent state, so it goes into a copy, kept on success.
        # A sliding window cannot do so, since cells that two sequences share are never recycled.
        self._reads_into_copy = self._is_recurrent and not self._sliding_window
        self._can_abort = not on_gpu and (self._reads_into_copy or not self._is_recurrent)
        # llama.cpp splits a larger batch, and its later parts overwrite cells of a sliding window that an abort needs.
        largest = min(api.llama_n_ubatch(context), BATCH) if self._sliding_window else BATCH
        on_cpu = CpuBatchSize(largest, can_abort=self._can_abort, is_recurrent=self._is_recurrent)
        self._batch_size = GpuBatchSize(largest) if on_gpu else on_cpu

    @property
    def tokens(self) -> list[int]:
        return self._tokens

    @tokens.setter
    def tokens(self, tokens: list[int]) -> None:
        self._tokens, self._positionless = tokens, len(tokens) - self._position_in(tokens, len(tokens))

    @property
    def position(self) -> int:
        """The position of the next token."""
        return len(self._tokens) - self._positionless

    def segment(self, start: int, end: int) -> State | None:
        return self.states.segment(self._position_in(self.tokens, start), self._position_in(self.tokens, end))

    def reusable(self, prompt: Sequence[int]) -> int:
        """How many tokens `rewind_for` would keep."""
        keep = self._shared_with(prompt)
        return keep if keep == len(self.tokens) or self._can_cut(keep) else self._checkpoint_within(keep)

    def rewind_for(self, prompt: Sequence[int]) -> int:
        """Keep the longest reusable prefix of `prompt`, short of its last token, and return its length."""
        return self._rewind(self._shared_with(prompt))

    def read(
        self,
        prompt: Sequence[int],
        branch_points: Collection[int],
        is_cancelled: Callable[[], bool],
        on_progress: Callable[[int], None],
        *,
        is_ahead: bool = False,
        wants_logits: bool = True,
        tiles: Mapping[int, Tile] | None = None,
    ) -> None:
        """Prefill the rest of `prompt`. A cancel keeps every batch that was finished.

        Later prompts are likely to diverge at `branch_points`, so checkpoints are taken there. A prompt that `is_ahead`
        is still being typed, and may change anywhere. `tiles` are its images, by token index.
        """
        stops, self._branch_points = sorted({*branch_points, len(prompt)}), branch_points
        tiles = tiles or {}
        edges = sorted({*stops, *tiles, *(index + len(tile.tokens) for index, tile in tiles.items())})
        # The abort callback slows decoding by up to a fifth, so it is set only during prefill.
        abort = api.ggml_abort_callback(lambda _: self._threads.wants_restart or is_cancelled())
        api.llama_set_abort_callback(self._context, abort if self._can_abort else _NO_ABORT, None)
        try:
            while (start := len(self.tokens)) < len(prompt):
                if start in stops or (is_ahead and self._is_recurrent):
                    self._save_checkpoint()
                if is_cancelled():
                    raise CancelledError
                size = self._batch_size.next(is_ahead=is_ahead, thread_share=self._threads.prefill_share)
                end = min(start + size, next(edge for edge in edges if edge > start))
                if prompt[start] < 0:
                    index = max(index for index in tiles if index <= start)
                    end = index + len(tiles[index].tokens) if tiles[index].is_whole else end
                    is_last = end == len(prompt) and wants_logits
                    self._read_tile(
                        tiles[index], range(start - index, end - index), size, is_cancelled, is_last=is_last
                    )
                else:
                    text, is_last = prompt[start:end], end == len(prompt) and wants_logits
                    decode = partial(self._batches.text, text, self.position, wants_last=is_last)
                    if not self._read_batch(text, decode):
                        continue  # It starts again at a size that suits its new threads.
                on_progress(end)
        finally:
            api.llama_set_abort_callback(self._context, _NO_ABORT, None)

    @contextmanager
    def preserved(self, prompt: Sequence[int], *, may_grow: bool = False) -> Iterator[None]:
        """Restore the cache after a side request for `prompt`. Only what that would overwrite is copied.

        With `may_grow`, the request's tokens stay if a cut can remove them later. Without it, the work of a cancelled
        request is suspended for `resume`.
        """
        tokens, kept = self.tokens[:], self.reusable(prompt)
        lost = len(tokens) - kept
        is_cuttable = may_grow and not self.needs_checkpoints and lost <= 1
        if is_cuttable or self.is_too_large_to_preserve(prompt):
            yield
            return
        checkpoint = self.states.checkpoint() if self.needs_checkpoints and tokens else None
        tail, checkpoints = self.segment(kept, len(tokens)) if lost else None, dict(self._checkpoints)
        branch_points = self._branch_points
        try:
            yield
        except CancelledError:
            # A cache with checkpoints could not be cut back to the token from which the work resumes.
            is_worth_it = not (may_grow or self.needs_checkpoints) and len(self.tokens) - kept >= SMALLEST_BATCH
            if is_worth_it and (state := self.segment(kept, len(self.tokens))) is not None:
                self.suspended = SuspendedWork(self.tokens[:], kept, state)
            raise
        finally:
            if self.tokens[:kept] == tokens[:kept] and (tail is not None or not lost):
                self.states.trim(self._position_in(tokens, kept))
                is_back = tail is None or self._put_segment(tail, tokens, kept, len(tokens))
                if is_back and (checkpoint is None or self.states.put_checkpoint(checkpoint)):
                    self.tokens, self._checkpoints, self._branch_points = tokens, checkpoints, branch_points
                else:
                    self._shorten(self._restore(0))

    def is_too_large_to_preserve(self, prompt: Sequence[int]) -> bool:
        lost = len(self.tokens) - self.reusable(prompt)
        return lost > 0 and self.states.segment_bytes() * lost > LARGEST_COPY * len(self.tokens)

    def resume(self, prompt: Sequence[int]) -> None:
        """Load the suspended work, if `prompt` continues as that does. Call it after `rewind_for`."""
        if suspended := self.suspended:
            end = cut_before(prompt, min(shared_prefix(suspended.tokens, prompt), len(prompt) - 1))
            if suspended.start <= len(self.tokens) <= end - SMALLEST_BATCH // 2:
                self.suspended = None
                self.load_segments(prompt[:end], [(suspended.state, end)], None)

    def load_segments(
        self, tokens: Sequence[int], segments: Iterable[tuple[State, int]], checkpoint: State | None
    ) -> None:
        """Extend the cache towards `tokens` from saved segments, each with the index up to which it is valid."""
        self._save_checkpoint()
        reached = start = len(self.tokens)
        try:
            for state, end in segments:
                if not self._put_segment(state, tokens, reached, end):
                    break
                reached = end
        finally:
            if not self.needs_checkpoints:
                self.tokens = list(tokens[:reached])
            elif reached == len(tokens) and checkpoint is not None and self.states.put_checkpoint(checkpoint):
                self.tokens = list(tokens)
                self._keep_checkpoint(checkpoint)
            else:
                self._shorten(self._restore(start))

    def checkpoints_to_save(self) -> dict[int, State]:
        """The checkpoints where a new chat starts, where this one ends, and where a retry or a draft starts."""
        self._save_checkpoint()
        lengths = sorted(self._checkpoints)
        turns = [length for length in lengths if length in self._branch_points]
        return {length: self._checkpoints[length] for length in sorted({*lengths[:1], *turns[-1:], *lengths[-1:]})}

    def append(self, token: int) -> None:
        self._check(self._batches.text([token], self.position, CHAT, wants_last=True))
        self._tokens.append(token)

    def extend(self, tokens: Sequence[int]) -> None:
        """Evaluate up to `BATCH` tokens at once, with logits for each: `llama_get_logits_ith(context, index)`."""
        self._check(self._batches.text(tokens, self.position, CHAT, wants_last=True, wants_all=True))
        self._tokens += tokens

    def drop(self, count: int) -> None:
        """Remove the last `count` tokens of the latest `extend`. Only for a cache that `can_drop`."""
        if count:
            del self.tokens[-count:]
            api.llama_memory_seq_rm(self._memory, CHAT, self.position, -1)

    def _read_tile(
        self, tile: Tile, rows: range, size: int, is_cancelled: Callable[[], bool], *, is_last: bool
    ) -> None:
        """Prefill an image tile. One that must stay whole may take several batches, and a cancel undoes them all."""
        with self._threads.unchanged(is_reading=True):
            embeddings = tile.embeddings(is_cancelled)
        start, origin = len(self.tokens), self.position - rows.start
        size = size if tile.is_causal else min(api.llama_n_ubatch(self._context), BATCH)
        if len(rows) > size:
            self._save_checkpoint()
        api.llama_set_causal_attn(self._context, tile.is_causal)
        try:
            for part in (rows[first : first + size] for first in range(0, len(rows), size)):
                if is_cancelled():
                    raise CancelledError
                batch = embeddings[part.start : part.stop], tile.positions(origin, part)
                decode = partial(self._batches.picture, *batch, wants_last=is_last and part.stop == rows.stop)
                while not self._read_batch(tile.tokens[part.start : part.stop], decode):
                    pass
        except CancelledError:
            self._rewind(start)
            raise
        finally:
            api.llama_set_causal_attn(self._context, True)
        self.tokens = self._tokens  # The setter works out the position again.

    def _read_batch(self, tokens: Sequence[int], decode: Callable[[int], int]) -> bool:
        """Run one batch. False if it was aborted for a change of threads. `decode` takes the sequence to write to."""
        started = time.monotonic()
        status = self._decode_or_undo(decode)
        if status == _ABORTED and self._threads.wants_restart:
            return False
        self._check(status)
        self._tokens += tokens
        self._batch_size.record(len(tokens), time.monotonic() - started)
        return True

    def _decode_or_undo(self, decode: Callable[[int], int]) -> int:
        if self._reads_into_copy:
            api.llama_memory_seq_cp(self._memory, CHAT, SCRATCH, -1, -1)
            status = decode(SCRATCH)
            if status == 0:
                api.llama_memory_seq_rm(self._memory, CHAT, -1, -1)
                api.llama_memory_seq_cp(self._memory, SCRATCH, CHAT, -1, -1)
            api.llama_memory_seq_rm(self._memory, SCRATCH, -1, -1)
        elif status := decode(CHAT):
            api.llama_memory_seq_rm(self._memory, CHAT, self.position, -1)
        return status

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

    def _position_in(self, tokens: Sequence[int], index: int) -> int:
        return position_of(tokens, index) if self._uses_mrope else index

    def _put_segment(self, state: State, tokens: Sequence[int], start: int, end: int) -> bool:
        return self.states.put_segment(state, self._position_in(tokens, start), self._position_in(tokens, end))

    def _shared_with(self, prompt: Sequence[int]) -> int:
        return cut_before(prompt, min(shared_prefix(self.tokens, prompt), len(prompt) - 1))

    def _rewind(self, keep: int) -> int:
        if keep < len(self.tokens) and not (self._can_cut(keep) and self._remove_from(keep)):
            keep = self._restore(keep)
        self._shorten(keep)
        return keep

    def _remove_from(self, index: int) -> bool:
        return bool(api.llama_memory_seq_rm(self._memory, CHAT, self._position_in(self.tokens, index), -1))

    def _can_cut(self, keep: int) -> bool:
        if self._is_recurrent:
            return False
        # With a sliding window llama.cpp agrees to any cut, even when what the next token must see is gone.
        oldest = api.llama_memory_seq_pos_min(self._memory, CHAT)
        return not self._sliding_window or oldest <= max(
            0, self._position_in(self.tokens, keep) - self._sliding_window + 1
        )

    def _shorten(self, length: int) -> None:
        self.tokens = self.tokens[:length]
        self.suspended = self.suspended if self.suspended and self.suspended.start <= length else None
        self._checkpoints = {at: state for at, state in self._checkpoints.items() if at <= length}

    def _checkpoint_within(self, limit: int) -> int:
        return max((length for length in self._checkpoints if length <= limit), default=0)

    def _restore(self, limit: int) -> int:
        """Go back to the latest checkpoint within `limit` tokens, or else to the start."""
        length = self._checkpoint_within(limit)
        is_restored = length and self.states.put_checkpoint(self._checkpoints[length])
        if is_restored and self._remove_from(length):
            return length
        api.llama_memory_clear(self._memory, False)
        return 0

    def _save_checkpoint(self) -> None:
        is_wanted = self.needs_checkpoints and self.tokens and len(self.tokens) not in self._checkpoints
        if is_wanted and (state := self.states.checkpoint()) is not None:
            self._keep_checkpoint(state)

    def _keep_checkpoint(self, state: State) -> None:
        """Add a checkpoint and thin out older ones. Branch points go late, and the one after the system prompt last."""
        end = len(self.tokens)
        self._checkpoints[end] = state
        while len(lengths := sorted(self._checkpoints)) > checkpoints_kept(len(state)):
            triples = zip(lengths, lengths[1:], lengths[2:], strict=False)
            worth = (
                (at in self._branch_points, (after - before) / (end - before), at) for before, at, after in triples
            )
            del self._checkpoints[min(worth)[2]]
