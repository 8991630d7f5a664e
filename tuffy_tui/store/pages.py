"""Reads records straight from the pages of an SQLite file and its log, for a file that SQLite cannot read.

Each page is parsed on its own, so a lost header, schema or interior page costs no other page's records.
The layout is that of sqlite.org/fileformat2.html.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple

Value = int | float | str | None

_MAGIC = b"SQLite format 3\0"
_DEFAULT_PAGE_SIZE = 4096
_FILE_HEADER, _LOG_HEADER, _FRAME_HEADER = 100, 32, 24
_TABLE_LEAF, _INDEX_LEAF, _INDEX_INTERIOR = 13, 10, 2
_INTEGER_SIZES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_CONSTANTS = {0: None, 8: 0, 9: 1}
_MOST_COLUMNS = 32


class Record(NamedTuple):
    """A row of a table, or of an index if `rowid` is `None`. Blobs read as `None`. If not whole, it lacks its end."""

    rowid: int | None
    values: tuple[Value, ...]
    is_whole: bool


class Pages:
    def __init__(self, file: BinaryIO, log: BinaryIO) -> None:
        self._file, self._log = file, log
        header = file.read(_FILE_HEADER)
        size = int.from_bytes(header[16:18])
        self._size = size if header.startswith(_MAGIC) and size.bit_count() == 1 and size >= 512 else _DEFAULT_PAGE_SIZE
        self._frames = self._committed_frames()
        self._in_file = -(-file.seek(0, 2) // self._size)

    def identity(self) -> tuple[int, int]:
        """The application's id and the format's version, as the header has them."""
        header = self._page(1)
        return int.from_bytes(header[68:72]), int.from_bytes(header[60:64])

    def records(self) -> Iterator[Record]:
        beyond = sorted(number for number in self._frames if number > self._in_file)
        for number in (*range(2, self._in_file + 1), *beyond):
            page = self._page(number)
            if page and page[0] in (_TABLE_LEAF, _INDEX_LEAF, _INDEX_INTERIOR):
                first = 12 if page[0] == _INDEX_INTERIOR else 8
                cells = min(int.from_bytes(page[3:5]), (len(page) - first) // 2)
                for start in struct.unpack_from(f">{max(cells, 0)}H", page.ljust(first), first):
                    with suppress(IndexError, ValueError, struct.error):
                        yield self._record(page, start)

    def _committed_frames(self) -> dict[int, int]:
        """For each page in the log, the offset of its latest committed version."""
        header = self._log.read(_LOG_HEADER + _FRAME_HEADER)
        salt = header[16:24] if header.startswith(b"\x37\x7f\x06") else header[40:48]
        committed: dict[int, int] = {}
        open_frames = {}
        step = _FRAME_HEADER + self._size
        for start in range(_LOG_HEADER, self._log.seek(0, 2) - step + 1, step):
            self._log.seek(start)
            number, size_if_commit, frame_salt = struct.unpack(">II8s", self._log.read(16))
            if number and frame_salt == salt:
                open_frames[number] = start + _FRAME_HEADER
                if size_if_commit:
                    committed |= open_frames
                    open_frames = {}
        return committed

    def _page(self, number: int) -> bytes:
        source = self._log if number in self._frames else self._file
        try:
            source.seek(self._frames.get(number, (number - 1) * self._size))
            return source.read(self._size)
        except OSError:  # A bad sector.
            return b""

    def _record(self, page: bytes, start: int) -> Record:
        length, start = _varint(page, start + 4 * (page[0] == _INDEX_INTERIOR))
        rowid, most = None, (self._size - 12) * 64 // 255 - 23
        if page[0] == _TABLE_LEAF:
            (rowid, start), most = _varint(page, start), self._size - 35
        if length <= most:
            data = page[start : start + length]
        else:
            least = (self._size - 12) * 32 // 255 - 23
            local = least + (length - least) % (self._size - 4)
            end = start + (local if local <= most else least)
            data = b"".join((page[start:end], *self._overflow(int.from_bytes(page[end : end + 4]))))[:length]
        return Record(rowid, _values(data, length), len(data) == length)

    def _overflow(self, number: int) -> Iterator[bytes]:
        seen = set()
        while number and number not in seen and (page := self._page(number)).strip(b"\0"):
            seen.add(number)
            yield page[4:]
            number = int.from_bytes(page[:4])


def _varint(data: bytes, start: int) -> tuple[int, int]:
    value = 0
    for place in range(start, start + 8):
        value = value << 7 | data[place] & 0x7F
        if data[place] < 0x80:
            return value, place + 1
    raise ValueError("Nothing in a store is that large.")


def _values(data: bytes, length: int) -> tuple[Value, ...]:
    start, place = _varint(data, 0)
    header_end = start
    values: list[Value] = []
    while place < header_end and len(values) < _MOST_COLUMNS:
        kind, place = _varint(data, place)
        size = (kind - 12) // 2 if kind >= 12 else 8 if kind == 7 else _INTEGER_SIZES.get(kind, 0)
        raw, start = data[start : start + size], start + size
        if kind >= 12:
            values.append(raw.decode("utf-8", "replace") if kind % 2 else None)
        elif kind == 7:
            values.append(struct.unpack(">d", raw)[0])
        else:
            values.append(_CONSTANTS.get(kind, int.from_bytes(raw, signed=True)))
    if start != length:
        raise ValueError("Its parts do not add up, so it is not a record.")
    return tuple(values)
