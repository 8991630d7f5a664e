"""Saves the KV cache to disk for each chat, and restores as much of a prompt as the disk has."""

import hashlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from tuffy_tui.engine.child.image_tokens import before_captured, cut_after, cut_before
from tuffy_tui.engine.child.kv_cache import Cache, shared_prefix
from tuffy_tui.engine.child.kv_copies import State
from tuffy_tui.engine.child.native import api, release_freed_memory
from tuffy_tui.engine.child.snapshot_store import CHECKPOINT, SEGMENT, SPELLING, Digests, SnapshotFile, SnapshotStore
from tuffy_tui.engine.options import LoadOptions
from tuffy_tui.engine.protocol import CancelledError, SnapshotSettings

_FORMAT = 1
# The window is part of the key: with LongRoPE it chooses the factors that keys are rotated by.
_OPTIONS_NOT_IN_KEY = {"path", "threads", "reading_threads", "fixed_threads", "batch", "chat_template", "drafting"}
_OPTIONS_NOT_IN_KEY |= {"projector", "projector_on_gpu"}  # A picture's tokens tell which projector it was.
SEGMENT_BYTES = 24_000_000  # Small enough that a save or a restore can stop between two at once.
_LEAST_GAIN = 16
_SECONDS_TO_SAVE_IF_URGENT = 0.1
_MOST_SPELLINGS, _MOST_CHECKPOINTS, _MOST_WINDOWS = 8, 8, 2


class RestorePlan(NamedTuple):
    """The files to restore: segments, each with the index up to which it is valid, and a checkpoint to end on."""

    length: int
    segments: list[tuple[SnapshotFile, int]]
    checkpoint: SnapshotFile | None = None


class SnapshotManager:
    """Tracks which chat owns the cache, and saves and restores it. The session "" has no history, and is not saved."""

    def __init__(self, cache: Cache, options: LoadOptions, snapshots: SnapshotSettings | None) -> None:
        # While the cache may end in a draft, this gives the tokens before it, so that erased text reaches no file.
        self.history: Callable[[], Sequence[int]] | None = None
        self.spellings: dict[str, list[int]] = {}  # Each chat's tokens, as the model wrote them.
        self._cache = cache
        self._window = options.window
        self._store = SnapshotStore(snapshots, model_key(options)) if snapshots and snapshots.most_bytes else None
        self._owner = ""
        self._reader = ThreadPoolExecutor(1)

    def load_spelling(self, session: str) -> None:
        """Load a session's tokens as the model wrote them. Call this before tokenising its text."""
        if session and session not in self.spellings and (store := self._store):
            saved = (part for part in store.parts() if (part.session, part.kind) == (session, SPELLING))
            read = next(filter(None, map(store.read, store.newest_first(saved))), None)
            self.set_spelling(session, read[0] if read else [])

    def set_spelling(self, session: str, tokens: Sequence[int]) -> None:
        others = [each for each in self.spellings.items() if each[0] != session][1 - _MOST_SPELLINGS :]
        self.spellings = dict([*others, (session, list(tokens))])  # A new dict, since another thread reads it.

    def restore_for(
        self, session: str, prompt: Sequence[int], is_cancelled: Callable[[], bool], *, is_urgent: bool
    ) -> None:
        """Hand the cache to `session`, and restore what the disk has of `prompt`. What that evicts is saved first."""
        cache, is_taking_over = self._cache, session != self._owner
        if is_taking_over:
            self.save(is_cancelled)
            cache.rewind_for(prompt)  # No word of one chat may get into another's files.
            self._owner, self.history = session, None
        if self._store and session and (is_taking_over or is_urgent) and self._store.open(session):
            # Forgetting a memory deletes the folder, and the engine outlives that. Its text must not be saved again.
            spelled = self.spellings.get(session, [])
            self.set_spelling(session, spelled[: shared_prefix(spelled, prompt)])
            cache.rewind_for(prompt)
        tried: set[SnapshotFile] = set()
        while plan := self._plan_restore(prompt, tried):
            if not tried and not is_taking_over and len(cache.tokens) - cache.reusable(prompt) > _LEAST_GAIN:
                self.save(is_cancelled, _SECONDS_TO_SAVE_IF_URGENT if is_urgent else math.inf)
            cache.rewind_for(prompt)
            tried.add(self._restore(prompt, plan, is_cancelled))
            release_freed_memory()

    def save(self, is_cancelled: Callable[[], bool], seconds: float = math.inf) -> bool:
        """Write what the owner's folder lacks of the cache. True if it now has all. A cancel keeps what was written."""
        cache, store, session, deadline = self._cache, self._store, self._owner, time.monotonic() + seconds
        if not (store and session and cache.tokens):
            return False
        length = shared_prefix(cache.tokens, self.history()) if self.history else len(cache.tokens)
        tokens = cache.tokens[: cut_before(cache.tokens, min(length, before_captured(cache.tokens)))]
        size = cache.states.segment_bytes() * len(tokens) // len(cache.tokens)
        digests, parts, used = store.digests(tokens), store.parts(), list[SnapshotFile]()
        own = [part for part in parts if part.session == session]
        step = max(SEGMENT_BYTES * len(tokens) // max(size, 1), _LEAST_GAIN)

        def put(kind: str, start: int, end: int, state: Callable[[], State | None]) -> SnapshotFile | None:
            if is_cancelled():
                raise CancelledError
            part = SnapshotFile(session, kind, start, end, digests(start), digests(end))
            if part in own or any(each[1:] == part[1:] and store.share(each, session) for each in parts):
                return part
            data = state() if time.monotonic() < deadline and size * end // len(tokens) <= store.budget else None
            return part if data is not None and store.write(part, tokens[start:end], data) else None

        self._save_spelling(store, own)
        reached = 0
        try:
            while reached < len(tokens):
                part, end = self._furthest(own, tokens, digests, reached)
                if part is None:
                    ends = (each.end for each in parts if _is_whole_segment(each, digests, reached, len(tokens)))
                    end = max(ends, default=cut_after(tokens, min(reached + step, len(tokens))))
                    part = put(SEGMENT, reached, end, lambda: cache.segment(reached, end))  # noqa: B023
                if part is None:
                    break
                used.append(part)
                reached = end
            states = {end: state for end, state in cache.checkpoints_to_save().items() if end <= reached}
            checkpoints = [put(CHECKPOINT, end, end, lambda: states[end]) for end in reversed(states)]  # noqa: B023
            earliest = sorted((each for each in own if _is_checkpoint(each, digests)), key=lambda each: each.end)[:1]
            used = [*earliest, *filter(None, checkpoints), *used]
        finally:
            store.touch(used)
            if not set(used) <= set(own):
                self._prune(store, {*own, *used})
                release_freed_memory()
        return reached == len(tokens) and all(checkpoints)

    def _save_spelling(self, store: SnapshotStore, own: Sequence[SnapshotFile]) -> None:
        spelled = self.spellings.get(self._owner, [])
        if tokens := spelled[: before_captured(spelled)]:
            part = SnapshotFile(self._owner, SPELLING, 0, len(tokens), "0", store.digests(tokens)(len(tokens)))
            if part in own or store.write(part, tokens):
                store.remove(each for each in own if each.kind == SPELLING and each != part)
                store.touch([part])

    def _prune(self, store: SnapshotStore, own: set[SnapshotFile]) -> None:
        """Delete old files. A session keeps enough for its chat both before and after a compaction."""
        room = {SEGMENT: _MOST_WINDOWS * self._window, CHECKPOINT: _MOST_CHECKPOINTS}
        for part in store.newest_first(each for each in own if each.kind in room):
            room[part.kind] -= max(part.end - part.start, 1)
            if room[part.kind] < 0:
                store.remove([part])
        store.keep_within_budget()

    def _plan_restore(self, prompt: Sequence[int], tried: set[SnapshotFile]) -> RestorePlan | None:
        start, tokens = self._cache.reusable(prompt), prompt[: cut_before(prompt, len(prompt) - 1)]
        if not self._store or len(tokens) - start < _LEAST_GAIN:
            return None
        parts = [part for part in self._store.parts() if part not in tried]
        digests, segments, reached = self._store.digests(tokens), list[tuple[SnapshotFile, int]](), start
        while (found := self._furthest(parts, tokens, digests, reached))[0]:
            segments.append((found[0], reached := found[1]))
        checkpoint = None
        if self._cache.needs_checkpoints:
            within = (part for part in parts if part.end <= reached and _is_checkpoint(part, digests))
            checkpoint = max(within, key=lambda part: part.end, default=None)
            reached = checkpoint.end if checkpoint else 0
        return RestorePlan(reached, segments, checkpoint) if reached - start >= _LEAST_GAIN else None

    def _furthest(
        self, parts: Sequence[SnapshotFile], tokens: Sequence[int], digests: Digests, index: int
    ) -> tuple[SnapshotFile | None, int]:
        """The segment that matches `tokens` furthest from `index` on, and the index at which the match ends."""
        assert self._store
        best: tuple[SnapshotFile | None, int] = None, index
        for part in parts:
            if part.kind != SEGMENT or not part.start <= index < min(part.end, len(tokens)) or part.end <= best[1]:
                continue
            if part.before == digests(part.start):
                end = part.end
                if part.through != digests(end):
                    end = part.start + shared_prefix(self._store.tokens(part), tokens[part.start : end])
                    end = cut_before(tokens, end)
                best = (part, end) if end > best[1] else best
        return best

    def _restore(self, prompt: Sequence[int], plan: RestorePlan, is_cancelled: Callable[[], bool]) -> SnapshotFile:
        """Load the plan's files. Returns the last one tried, which is at fault if the restore fell short."""
        store, tried = self._store, [plan.checkpoint or plan.segments[0][0]]
        assert store
        checkpoint = store.read(plan.checkpoint) if plan.checkpoint else None
        if plan.checkpoint and not checkpoint:
            return plan.checkpoint
        needed = next(index for index, (_, end) in enumerate(plan.segments, 1) if end >= plan.length)
        parts = [part for part, _ in plan.segments[:needed]]

        def segments() -> Iterator[tuple[State, int]]:
            next_read = self._reader.submit(store.read, parts[0])
            for index, (part, end) in enumerate(plan.segments[:needed], 1):
                if is_cancelled():
                    raise CancelledError
                tried.append(part)
                read = next_read.result()
                if index < needed:  # The next file is read and checked while this one is copied in.
                    next_read = self._reader.submit(store.read, parts[index])
                if not read or read[0][: end - part.start] != list(prompt[part.start : end]):
                    return
                yield read[1], min(end, plan.length)

        self._cache.load_segments(prompt[: plan.length], segments(), checkpoint[1] if checkpoint else None)
        store.touch([*filter(None, [plan.checkpoint]), *parts])
        return tried[-1]


def _is_whole_segment(part: SnapshotFile, digests: Digests, start: int, most: int) -> bool:
    return part.kind == SEGMENT and part.start == start < part.end <= most and part.through == digests(part.end)


def _is_checkpoint(part: SnapshotFile, digests: Digests) -> bool:
    return part.kind == CHECKPOINT and part.through == digests(part.end)


def model_key(options: LoadOptions) -> str:
    """A hash of all that a saved cache depends on. A new option counts unless it is in `_OPTIONS_NOT_IN_KEY`."""
    path = Path(options.path).resolve()
    file = path.stat()
    settings = {name: value for name, value in options._asdict().items() if name not in _OPTIONS_NOT_IN_KEY}
    settings["gpu_layers"] = bool(options.gpu_layers)
    identity = (_FORMAT, api.__version__, str(path), file.st_size, file.st_mtime_ns, sorted(settings.items()))
    return hashlib.blake2b(ascii(identity).encode(), digest_size=8).hexdigest()
