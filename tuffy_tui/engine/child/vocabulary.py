"""The tokeniser. Outside text is escaped, so that only the chat template can produce a special token."""

import ctypes
import re
from collections.abc import Sequence
from itertools import chain

from tuffy_tui.engine.child.kv_cache import shared_prefix
from tuffy_tui.engine.child.native import Pointer, api

# A Unicode noncharacter. In a rendered prompt it marks a place that no token may span.
BREAK = "\ufdd0"
_LONGEST_RESPELLING = 64
_MOST_CHARACTERS_KEPT = 2_000_000


class Vocabulary:
    def __init__(self, model: Pointer) -> None:
        self.pointer = api.llama_model_get_vocab(model)
        self.size: int = api.llama_vocab_n_tokens(self.pointer)
        self._bos: int = api.llama_vocab_bos(self.pointer)
        self._wants_bos: bool = api.llama_vocab_get_add_bos(self.pointer)
        self._pieces: dict[int, bytes] = {}
        self.controls: set[int] = set()
        self._specials: dict[int, str] = {}
        self._find_specials()
        self.spellings = frozenset(self._specials.values())
        self.endings = frozenset(text for token, text in self._specials.items() if self.ends_reply(token))
        self._lengths = sorted({len(spelling) for spelling in self.spellings})
        openers = "".join({re.escape(spelling[0]) for spelling in self.spellings})
        self._opener = re.compile(f"[{openers}{BREAK}]")
        # No token spans the start of a special one, so each turn can be tokenised alone, and once.
        ends = [re.escape(text) for token, text in self._specials.items() if self._ends_a_turn(token)]
        self._turn_end = re.compile(f"(?={'|'.join(ends) or '(?!)'})")
        self._turns: dict[str, list[int]] = {}
        self._characters_kept = 0
        self._newline = self._tokenise("\n")
        self.bos_text = self._text_of(self._bos)
        self.eos: int = api.llama_vocab_eos(self.pointer)
        self.eos_text = self._text_of(self.eos)
        count = ctypes.c_int32()
        listed = api.llama_vocab_get_suppress_tokens(self.pointer, ctypes.byref(count))
        self.suppressed: list[int] = listed[: count.value] if count.value else []  # The model must never write these.

    def is_special(self, token: int) -> bool:
        return token in self._specials

    def ends_reply(self, token: int) -> bool:
        return bool(api.llama_vocab_is_eog(self.pointer, token))

    def escape(self, text: str) -> str:
        """Put a `BREAK` in each special token's text. llama.cpp's own switch would still parse user-defined ones."""

        def broken(match: re.Match[str]) -> str:
            start = match.start()
            is_special = any(text[start : start + length] in self.spellings for length in self._lengths)
            return match[0] + BREAK if is_special else match[0]

        return self._opener.sub(broken, text)

    def encode(self, prompt: str) -> list[int]:
        first, _, rest = prompt.partition(BREAK)
        tokens = list(chain.from_iterable(map(self._tokenise_once, self._turn_end.split(first))))
        tokens += self.continuation(rest)
        if self._wants_bos and tokens[:1] != [self._bos]:
            tokens.insert(0, self._bos)
        return tokens

    def continuation(self, text: str) -> list[int]:
        """The tokens of a text that follows other text."""
        tokens, lead = [], len(self._newline)
        for part in filter(None, text.split(BREAK)):
            # SentencePiece puts a space before whatever it is given. A newline takes that space, and is dropped.
            led = self._tokenise("\n" + part)
            tokens += led[lead:] if led[:lead] == self._newline else self._tokenise(part)
        return tokens

    def spell_out(self, text: str) -> list[int]:
        """Plain tokens whose pieces are exactly `text`."""
        return self.continuation(self.escape(text))

    def piece(self, token: int) -> bytes:
        if token not in self._pieces:
            size = -api.llama_token_to_piece(self.pointer, token, None, 0, 0, True)
            buffer = ctypes.create_string_buffer(size)
            api.llama_token_to_piece(self.pointer, token, buffer, size, 0, True)
            self._pieces[token] = buffer.raw
        return self._pieces[token]

    def respell(self, tokens: Sequence[int], known: Sequence[int]) -> list[int]:
        """Tokenise the start of `tokens` as `known` does, for as long as both are the same text.

        A model does not always write a word in the tokens that the tokeniser would choose. Without this, its own reply
        would differ from the cache when it comes back as history, and be prefilled again.
        """
        ours = theirs = shared_prefix(tokens, known)
        while ours < len(tokens) and theirs < len(known):
            if tokens[ours] == known[theirs]:
                ours, theirs = ours + 1, theirs + 1
            elif rejoined := self._rejoin(tokens, ours, known, theirs):
                ours, theirs = rejoined
            else:
                break
        return [*known[:theirs], *tokens[ours:]]

    def _rejoin(self, left: Sequence[int], i: int, right: Sequence[int], j: int) -> tuple[int, int] | None:
        """Where two tokenisations that diverge at `i` and `j` meet again, if they are the same plain text."""
        sides, places, texts = (left, right), [i, j], [b"", b""]
        for _ in range(_LONGEST_RESPELLING):
            behind = int(len(texts[1]) < len(texts[0]))
            if places[behind] == len(sides[behind]) or (token := sides[behind][places[behind]]) in self._specials:
                return None
            if token < 0:  # Part of a picture.
                return None
            texts[behind] += self.piece(token)
            places[behind] += 1
            if texts[0] == texts[1]:
                return places[0], places[1]
        return None

    def _find_specials(self) -> None:
        hidden = api.LLAMA_TOKEN_ATTR_CONTROL | api.LLAMA_TOKEN_ATTR_UNKNOWN
        for token in range(self.size):
            attributes = api.llama_vocab_get_attr(self.pointer, token)
            if attributes & hidden:
                self.controls.add(token)
            if attributes & (hidden | api.LLAMA_TOKEN_ATTR_USER_DEFINED):
                spelling = self._text_of(token)
                # Some vocabularies make runs of blanks user-defined tokens. Those are plain text.
                if len(spelling.strip().strip("▁")) > 1:
                    self._specials[token] = spelling

    def _ends_a_turn(self, token: int) -> bool:
        swallows_blanks = api.llama_vocab_get_attr(self.pointer, token) & api.LLAMA_TOKEN_ATTR_LSTRIP
        within = (spelling for spelling in self.spellings if self._specials[token] in spelling)
        return self.ends_reply(token) and not swallows_blanks and len(list(within)) == 1

    def _tokenise_once(self, text: str) -> list[int]:
        if (tokens := self._turns.get(text)) is None:
            if self._characters_kept > _MOST_CHARACTERS_KEPT:
                self._turns, self._characters_kept = {}, 0
            tokens = self._turns[text] = self._tokenise(text)
            self._characters_kept += len(text)
        return tokens

    def _text_of(self, token: int) -> str:
        return str(api.llama_vocab_get_text(self.pointer, token).decode(errors="replace")) if token >= 0 else ""

    def _tokenise(self, text: str) -> list[int]:
        data = text.encode(errors="replace")
        capacity = len(data) + 8
        while True:
            buffer = (api.llama_token * capacity)()
            length = api.llama_tokenize(self.pointer, data, len(data), buffer, capacity, False, True)
            if length >= 0:
                return list(buffer[:length])
            capacity = -length
