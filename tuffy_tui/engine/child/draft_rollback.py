"""Removes a rejected draft from a recurrent state, which cannot be truncated, by going back to an earlier one."""

from tuffy_tui.core.errors import ProviderError
from tuffy_tui.engine.child.kv_cache import Cache
from tuffy_tui.engine.child.kv_copies import CHAT, State
from tuffy_tui.engine.child.native import Pointer, api


class DraftRollback:
    def __init__(self, cache: Cache, context: Pointer) -> None:
        self._cache = cache
        self._context = context
        self.loses_whole_drafts = not api.llama_n_rs_seq(context)
        self._length = 0
        self._state: State | None = None

    def mark(self) -> bool:
        """Copy the state. False if that failed."""
        self._length, self._state = len(self._cache.tokens), self._cache.states.checkpoint()
        return self._state is not None

    def drop(self, wrong: int) -> list[int]:
        """Remove the last `wrong` tokens of the latest batch, and return any others that had to go with them."""
        cache, memory = self._cache, api.llama_get_memory(self._context)
        if not self.loses_whole_drafts and api.llama_memory_seq_rm(memory, CHAT, cache.position - wrong, -1):
            # llama.cpp only notes the step back, and a copy of the sequence would not have the note.
            state = cache.states.checkpoint()
            if state is not None and cache.states.put_checkpoint(state):
                cache.tokens = cache.tokens[:-wrong]
                return []
        return self.restore()[:-wrong]

    def restore(self) -> list[int]:
        """Go back to the latest mark, and return the tokens that were removed."""
        cache, memory = self._cache, api.llama_get_memory(self._context)
        removed, cache.tokens = cache.tokens[self._length :], cache.tokens[: self._length]
        is_back = self._state is not None and cache.states.put_checkpoint(self._state)
        if not (is_back and api.llama_memory_seq_rm(memory, CHAT, cache.position, -1)):
            cache.rewind_for([-1])  # No token is the same as that, so all of them go.
            raise ProviderError("llama.cpp could not take back a draft.", "Set drafting = false under [speed].")
        return removed
