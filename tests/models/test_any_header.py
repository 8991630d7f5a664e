"""Whatever a GGUF file holds, it gives a header or an error that explains itself."""

import random
import struct
from pathlib import Path

import pytest
from gguf import GGUFValueType, GGUFWriter

from tests.support.spoiling import allocating_under, hard_text, spoiled
from tuffy_tui.core.errors import ModelFileError
from tuffy_tui.core.messages import Sampling
from tuffy_tui.models.header import Header, read_any_header

DEPTHS = ("shape", "keys", "whole")
RANGES = {
    f"{sign}INT{bits}": (-(2 ** (bits - 1)) * (not sign), 2 ** (bits - (not sign)))
    for sign in ("", "U")
    for bits in (8, 16, 32, 64)
}


def written(path, values):
    writer = GGUFWriter(path, "llama")
    for key, (kind, value) in values.items():
        kinds = (GGUFValueType.ARRAY, GGUFValueType[kind]) if isinstance(value, list) else (GGUFValueType[kind],)
        writer.add_key_value(key, value, *kinds)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


def any_value(chance):
    makers = {kind: lambda span=span: chance.randrange(*span) for kind, span in RANGES.items()}
    makers |= {"STRING": lambda: hard_text(chance), "BOOL": lambda: chance.random() < 0.5}
    makers |= {"FLOAT32": lambda: chance.randrange(999) / 8, "FLOAT64": chance.random}
    kind = chance.choice(list(makers))
    return kind, [makers[kind]() for _ in range(chance.randint(1, 5))] if chance.random() < 0.3 else makers[kind]()


def test_values_of_every_type_come_back_as_the_gguf_package_wrote_them():
    chance = random.Random(9)
    for _ in range(20):
        values = {f"{number}.{hard_text(chance)}": any_value(chance) for number in range(30)}
        long = {"long": ("STRING", [hard_text(chance, 3)] * 5000)}  # It is stepped over.
        read = read_any_header(written(Path("any.gguf"), long | values), chance.choice(DEPTHS)).values
        assert read == {"general.architecture": "llama", "long": None} | {key: each[1] for key, each in values.items()}


def test_a_file_that_is_cut_anywhere_is_never_taken_for_whole(tiny):
    data, chance = tiny.read_bytes(), random.Random(9)
    for _ in range(40):
        Path("cut.gguf").write_bytes(data[: int(len(data) ** chance.random()) + 3])
        with pytest.raises(ModelFileError, match="cut short"):
            read_any_header(Path("cut.gguf"), "whole")


def test_a_damaged_header_is_read_or_refused_in_little_memory(tiny):
    data, chance, refusals = tiny.read_bytes(), random.Random(9), []
    end = data.index(b"output_norm.weight") + 200
    for _ in range(200):
        start = chance.choice([4, 4, data.index(b"tokenizer.ggml.tokens"), end - 800])
        with Path("bad.gguf").open("wb") as file:
            file.write(data[:start] + spoiled(data[start : start + 600], chance) + data[start + 600 : end + 5000])
            file.truncate(len(data))
        with allocating_under(4 * len(data)):
            try:
                read_any_header(Path("bad.gguf"), chance.choice(DEPTHS))
            except ModelFileError as error:
                refusals.append(error)
    assert len(refusals) > 50
    assert all("bad.gguf" in each.cause and each.remedy for each in refusals)


@pytest.mark.parametrize(
    "start",
    [
        struct.pack("<QQ", 0, 2**40),
        struct.pack("<QQ", 2**40, 0),
        struct.pack("<QQQ", 0, 1, 60_000_000),
        struct.pack("<QQQIIQ", 0, 1, 0, 9, 8, 2**26),
        struct.pack("<QQQIQ", 0, 1, 0, 8, 64_000_001),
    ],
    ids=["keys", "tensors", "name", "tokens", "text"],
)
def test_a_wrong_count_is_not_followed_through_a_download_that_is_still_zeros(start, monkeypatch):
    monkeypatch.setattr("tuffy_tui.models.header.MOST_VALUES", 1000)
    with Path("zeros.gguf").open("wb") as file:
        file.write(b"GGUF\3\0\0\0" + start)
        file.truncate(100_000_000)
    with allocating_under(1_000_000), pytest.raises(ModelFileError, match="damaged"):
        read_any_header(Path("zeros.gguf"), "keys")


def test_sampling_defaults_that_are_no_numbers_are_left_out():
    values = {"general.sampling.top_k": float("nan"), "general.sampling.temp": 1e400, "general.sampling.top_p": 0.5}
    assert Header(Path(), 0, values).sampling == Sampling(top_p=0.5)
