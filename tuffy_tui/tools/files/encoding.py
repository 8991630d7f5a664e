"""Telling text from other bytes, and decoding it so that it encodes back to the same bytes."""

import codecs
from typing import NamedTuple

SNIFFED_BYTES = 8192
# The mark of UTF-32 starts with that of UTF-16, and so comes first.
_WIDE_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


def is_binary(data: bytes) -> bool:
    return data.startswith(b"%PDF-") or (b"\0" in data[:SNIFFED_BYTES] and not data.startswith(tuple(_WIDE_MARKS)))


class Encoding(NamedTuple):
    """It is chosen as `decode_file` chooses, but line endings and stray bytes survive it."""

    codec: str = "utf-8"
    mark: bytes = b""

    @classmethod
    def of(cls, data: bytes) -> "Encoding":
        for mark, codec in (_WIDE_MARKS | {codecs.BOM_UTF8: "utf-8"}).items():
            if data.startswith(mark):
                return cls(codec, mark)
        return cls("cp1252" if not data.isascii() and data.decode("utf-8", "ignore").isascii() else "utf-8")

    def decode(self, data: bytes) -> str:
        return data.removeprefix(self.mark).decode(self.codec, self._errors)

    def encode(self, text: str) -> bytes:
        return self.mark + text.encode(self.codec, self._errors)

    @property
    def _errors(self) -> str:
        return "surrogatepass" if self.mark in _WIDE_MARKS else "surrogateescape"
