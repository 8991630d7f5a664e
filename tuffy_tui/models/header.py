"""Reads a GGUF file's header. The `gguf` package takes seconds for this, as it parses the vocabulary."""

import math
import os
import re
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple

from tuffy_tui.core.errors import ModelFileError
from tuffy_tui.core.messages import Sampling
from tuffy_tui.core.paths import abbreviated

SPLIT_NAME = re.compile(r"-(\d{5})-of-(\d{5})\.gguf$", re.IGNORECASE)
_SCALARS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_STRING, _ARRAY = 8, 9
_LONGEST_KEPT_ARRAY = 4096
# A damaged count or length would otherwise be followed through gigabytes of weights.
LARGEST_HEADER, MOST_VALUES, MOST_TOKENS = 64_000_000, 250_000, 10_000_000
_LONGEST_NAME = 2**16
_SKIPPED_AT_ONCE = 2**17
_TOKENS = "tokenizer.ggml.tokens"
_SAMPLING_KEYS = {
    "temp": "temperature",
    "top_k": "top_k",
    "top_p": "top_p",
    "min_p": "min_p",
    "penalty_repeat": "repeat_penalty",
}


class Header(NamedTuple):
    """A GGUF file's metadata. `size` counts every part of a split file."""

    path: Path
    size: int
    values: dict[str, Any]

    @property
    def architecture(self) -> str:
        return str(self.values.get("general.architecture", ""))

    @property
    def is_a_draft(self) -> bool:
        """Whether it only guesses another model's tokens, and cannot run alone."""
        return self.architecture in ("eagle3", "dflash", "gemma4-assistant")

    def get(self, key: str) -> Any:
        return self.values.get(f"{self.architecture}.{key}")

    def number(self, key: str, default: int = 0) -> int:
        """A positive integer value, or `default`. Of one that is given for each layer, the largest."""
        value = self.get(key)
        if isinstance(value, list):
            value = max((each for each in value if isinstance(each, int)), default=None)
        return value if isinstance(value, int) and value > 0 else default

    @property
    def sampling(self) -> Sampling:
        found = {ours: self.values.get(f"general.sampling.{theirs}") for theirs, ours in _SAMPLING_KEYS.items()}
        numbers: dict[str, Any] = {
            name: value for name, value in found.items() if isinstance(value, int | float) and math.isfinite(value)
        }
        return Sampling(**{name: int(value) if name == "top_k" else value for name, value in numbers.items()})


Depth = Literal["shape", "keys", "whole"]


def read_header(path: Path, *, whole: bool = False) -> Header:
    """Read a model's header. `whole` is slower, and checks that no tensor is cut off, as llama.cpp does on load."""
    header = read_any_header(path, "whole" if whole else "shape")
    if header.architecture == "clip":
        raise ModelFileError(f"{path.name} is a vision projector, not a model.", "Pick the model's main GGUF file.")
    if header.is_a_draft:
        raise ModelFileError(f"{path.name} only drafts tokens for another model.", "Pick that model's GGUF file.")
    return header


def read_any_header(path: Path, depth: Depth) -> Header:
    """Read any GGUF header. The depth `keys` adds the chat template, and checks cheaply that the last tensor starts."""
    try:
        with path.open("rb") as file:
            _check_magic(path, file.read(4))
            values = _Reader(file).metadata(depth)
        return Header(path, sum(part.stat().st_size for part in parts_of(path)), values)
    except FileNotFoundError as error:
        remedy = "Check the path, or see the models with: tuffy models list"
        raise ModelFileError(f"{abbreviated(error.filename)} does not exist.", remedy) from error
    except IsADirectoryError as error:
        remedy = "Name a .gguf file, or convert a folder of safetensors with: tuffy models import FOLDER"
        raise ModelFileError(f"{abbreviated(path)} is a folder.", remedy) from error
    except OSError as error:
        raise ModelFileError(f"{path.name} cannot be read: {error.strerror}.", "Check its permissions.") from error
    except EOFError as error:
        raise ModelFileError(
            f"{path.name} is cut short, as by an unfinished download.", "Download it again."
        ) from error
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise ModelFileError(f"{path.name} has a damaged or very old GGUF header.", "Download it again.") from error


def _check_magic(path: Path, magic: bytes) -> None:
    if magic == b"GGUF":
        return
    if path.suffix == ".safetensors":
        remedy = "Convert its folder with: tuffy models import FOLDER"
    elif magic == b"vers":
        remedy = "It looks like a Git LFS pointer. Fetch the real file with: git lfs pull"
    else:
        remedy = "Pick a .gguf model, or download this one again."
    raise ModelFileError(f"{path.name} is not a GGUF file.", remedy)


def parts_of(path: Path) -> list[Path]:
    split = SPLIT_NAME.search(path.name)
    if not split or not int(split[2]):
        return [path]
    stem = path.name[: split.start()]
    return [path.with_name(f"{stem}-{part:05}-of-{split[2]}{path.suffix}") for part in range(1, int(split[2]) + 1)]


class _Reader:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._tensors = 0
        self._values_left, self._text_left = MOST_VALUES, LARGEST_HEADER
        self._left = os.fstat(file.fileno()).st_size - file.tell()

    def metadata(self, depth: Depth) -> dict[str, Any]:
        if self._scalar("I") not in (2, 3):
            raise ValueError("version")
        self._tensors = self._scalar("Q")
        values: dict[str, Any] = {}
        for _ in range(self._scalar("Q")):
            key, kind = self._text(_LONGEST_NAME), self._scalar("I")
            if (key, kind) != (_TOKENS, _ARRAY):
                values[key] = self._value(kind)
                continue
            item_kind, count, prefix = self._scalar("I"), self._scalar("Q"), values.get("general.architecture")
            values.setdefault(f"{prefix}.vocab_size", count)
            if depth == "shape" and f"{prefix}.block_count" in values:
                break  # The vocabulary is nearly all of a header, and converters write the model's shape first.
            self._skip(item_kind, count)
        if depth != "shape":
            self._check_tensors(values.get("general.alignment", 32), _tensor_size if depth == "whole" else None)
        return values

    def _check_tensors(self, alignment: int, size_of: Callable[[int, int], int] | None) -> None:
        end = 0
        for _ in range(self._tensors):
            self._text(_LONGEST_NAME)
            if (dimensions := self._scalar("I")) > 8:
                raise ValueError("dimensions")
            elements = math.prod(self._scalar("Q") for _ in range(dimensions))
            kind, start = self._scalar("I"), self._scalar("Q")
            end = max(end, start + (size_of(kind, elements) if size_of else 1))
        if end and -self._file.tell() % max(alignment, 1) + end > self._left:
            raise EOFError

    def _value(self, kind: int) -> Any:
        if kind == _STRING:
            return self._text(LARGEST_HEADER)
        self._spend(0)
        if kind != _ARRAY:
            return self._scalar(_SCALARS[kind])
        item_kind, count = self._scalar("I"), self._scalar("Q")
        if count <= _LONGEST_KEPT_ARRAY:
            return [self._value(item_kind) for _ in range(count)]
        self._skip(item_kind, count)
        return None

    def _text(self, longest: int) -> str:
        if (size := self._scalar("Q")) > longest:
            raise ValueError("length")
        self._spend(size)
        return self._take(size).decode(errors="replace")

    def _spend(self, size: int) -> None:
        self._values_left -= 1
        self._text_left -= size
        if min(self._values_left, self._text_left) < 0:
            raise ValueError("size")

    def _skip(self, kind: int, count: int) -> None:
        if count > MOST_TOKENS:
            raise ValueError("count")
        if count > self._left:
            raise EOFError
        if kind != _STRING:
            self._move(count * struct.calcsize(f"<{_SCALARS[kind]}"))
            return
        length_at = struct.Struct("<Q").unpack_from
        while count:
            block, place = self._take(min(max(self._left, 8), _SKIPPED_AT_ONCE)), 0
            last = len(block) - 8
            while count and place <= last:
                place += 8 + length_at(block, place)[0]
                count -= 1
            self._move(place - len(block))

    def _move(self, distance: int) -> None:
        if distance > self._left:
            raise EOFError
        self._left -= distance
        self._file.seek(distance, os.SEEK_CUR)

    def _scalar(self, code: str) -> Any:
        return struct.unpack(f"<{code}", self._take(struct.calcsize(code)))[0]

    def _take(self, size: int) -> bytes:
        if size > self._left:
            raise EOFError
        self._left -= size
        if len(data := self._file.read(size)) < size:
            raise EOFError
        return data


def _tensor_size(kind: int, elements: int) -> int:
    from gguf import GGML_QUANT_SIZES

    # A type that is newer than the gguf package counts as empty.
    block, size = GGML_QUANT_SIZES.get(kind, (1, 0))  # type: ignore[call-overload]
    return int(elements // block * size)
