"""Taking a draft out of a recurrent state, which cannot be cut back, by way of a copy made before it."""

import ctypes

from tuffy_tui.core.errors import ProviderError
from tuffy_tui.engine.child.cache import Cache
from tuffy_tui.engine.child.native import Pointer, api

CHAT, _PARTIAL = 0, api.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY


class Undo:
    def __init__(self, cache: Cache, context: Pointer) -> None:
        self._cache = cache
        self._context = context
        self._length = 0
        self._state = (ctypes.c_uint8 * 0)()

    def mark(self) -> bool:
        """False if no copy could be made."""
        self._length, size = len(self._cache.tokens), api.llama_state_seq_get_size_ext(self._context, CHAT, _PARTIAL)
        self._state = (ctypes.c_uint8 * size)()
        return bool(api.llama_state_seq_get_data_ext(self._context, self._state, size, CHAT, _PARTIAL))

    def go_back(self) -> list[int]:
        """To the latest mark. Returns the tokens that went."""
        cache, memory = self._cache, api.llama_get_memory(self._context)
        gone, cache.tokens = cache.tokens[self._length :], cache.tokens[: self._length]
        is_back = api.llama_state_seq_set_data_ext(self._context, self._state, len(self._state), CHAT, _PARTIAL)
        if not (is_back and api.llama_memory_seq_rm(memory, CHAT, self._length, -1)):
            cache.rewind_for([-1])  # No token is the same as that, so all of them go.
            raise ProviderError("llama.cpp could not take back a draft.", "Set drafting = false under [speed].")
        return gone
