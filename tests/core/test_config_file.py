import codecs
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest

from tuffy_tui.config.writing import dotted, set_values
from tuffy_tui.core.errors import UsageError

WRITTEN = """# Mine
theme = "nord"  # for the evening
bell = false # hush

# Careful answers
[sampling]
top_k = 4   # few
temperature = 0.2
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "elsewhere" / "config.toml"


def holding(path, data):
    path.parent.mkdir()
    path.write_bytes(data.encode() if isinstance(data, str) else data)


@pytest.mark.parametrize(
    ("mark", "codec", "ending"),
    [(b"", "utf-8", "\n"), (codecs.BOM_UTF8, "utf-8", "\r\n"), (codecs.BOM_UTF16_LE, "utf-16-le", "\r\n")],
)
def test_only_the_values_change(path, mark, codec, ending):
    holding(path, mark + WRITTEN.replace("\n", ending).encode(codec))
    set_values(path, {"theme": "café", "bell": None, "sampling.top_k": 9, "sampling.temperature": None, "a.b": None})
    wanted = WRITTEN.replace("nord", "café").replace("bell = false ", "").replace("4", "9")
    wanted = wanted.replace("temperature = 0.2\n", "").replace("\n", ending)
    assert path.read_bytes() == (mark and codecs.BOM_UTF8) + wanted.encode()


@pytest.mark.parametrize(
    "before",
    [
        "",
        WRITTEN,
        "sampling.top_k = 4\n[tools]\nsandbox = true",
        "sampling = {top_k = 4}\nmodels = {}\n",
        '[models.a]\nmodel = "a"\n[sampling]\n[models.b]\nmodel = "b"\n',
    ],
)
def test_new_values_land_in_their_tables_however_the_file_is_laid_out(path, before):
    holding(path, before)
    set_values(path, {"sampling.seed": 1, "titles": False, dotted("models", "q 3.5", "context"): 512, "x": ("a",)})
    wanted = tomllib.loads(before) | {"titles": False, "x": ["a"]}
    wanted.setdefault("sampling", {})["seed"] = 1
    wanted.setdefault("models", {})["q 3.5"] = {"context": 512}
    assert tomllib.loads(path.read_text()) == wanted


def test_a_new_value_does_not_come_between_a_table_and_its_comment(path):
    holding(path, WRITTEN)
    set_values(path, {"titles": False})
    assert path.read_text() == WRITTEN.replace("hush\n", "hush\ntitles = false\n")


@pytest.mark.parametrize("text", ['Say "hi"\nC:\\new "', '\n"""\n', "\x1b\x7f\r\n\t北", 'a\n""', "a\\\n b"])
def test_any_text_is_read_back_as_it_was(path, text):
    set_values(path, {"system_prompt": text})
    assert tomllib.loads(path.read_text()) == {"system_prompt": text}


@pytest.mark.parametrize("before", ["theme = nord\n", "sampling = 3\n"])
def test_a_file_with_a_mistake_is_never_written_over(path, before):
    holding(path, before)
    with pytest.raises(UsageError, match="It was not changed"):
        set_values(path, {"bell": True, "sampling.seed": 1})
    assert path.read_text() == before


def test_saves_at_the_same_time_are_all_kept(path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: set_values(path, {f"keys.k{number}": number}), range(12)))
    assert tomllib.loads(path.read_text()) == {"keys": {f"k{number}": number for number in range(12)}}
