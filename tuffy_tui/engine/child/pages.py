"""Giving back the pages of a model's file that loading has left behind."""

import ctypes
import mmap
import os
import sys
from contextlib import suppress
from pathlib import Path


def release_file_pages() -> None:
    """On a CPU, llama.cpp copies most four-bit tensors into a faster layout, and keeps the file's pages as well.

    They would nearly double the engine's resident memory. Those that are still in use come back from the page cache.
    """
    if sys.platform != "linux":
        return
    with suppress(OSError):
        for line in Path("/proc/self/maps").read_bytes().splitlines():
            span, access, *_, name = line.split(maxsplit=5)
            if access == b"r--s" and _is_gguf(name):
                start, end = (int(address, 16) for address in span.split(b"-"))
                ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)


def _is_gguf(name: bytes) -> bool:
    """By its first bytes, since the caches of other programs name their files by a hash."""
    path = Path(os.fsdecode(name))
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(4) == b"GGUF"
    return False
