import pytest

from tuffy_tui.config.settings import load_settings
from tuffy_tui.text.formatting import printable

GOOD = """# Café notes
default_model = "work"

[sampling]
temperature = 0.2

[models.work]
provider = "openai-chat"
model = "some-model"
base_url = "http://127.0.0.1:8000/v1"
context = 8192
top_k = 5
"""


def read(home, text, encoding="utf-8"):
    (home / "config.toml").write_bytes(text.encode(encoding))
    return load_settings(home / "config.toml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_as_editors_save_it_reads_like_a_clean_one(home, encoding, newline):
    settings = read(home, GOOD.replace("\n", newline), encoding)
    work = settings.models["work"]
    assert (settings.problems, settings.default_model, settings.sampling.temperature) == ((), "work", 0.2)
    assert (work.model, work.context, work.sampling.top_k) == ("some-model", 8192, 5)


@pytest.mark.parametrize(
    ("right", "wrong", "line", "words"),
    [
        ("default_model", "defualt_model", 2, "Did you mean default_model?"),
        ("temperature = 0.2", "temperature = true", 5, "a number from 0 to 5"),
        ("[sampling]", "[Sampling]", 4, "Did you mean sampling?"),
        ("context = 8192", 'context = "8k"', 11, "a whole number"),
        ("context = 8192", 'context = "8192"', 11, "Remove its quotes"),
        ('"openai-chat"', '"OpenAI-Chat"', 8, "in lower case"),
        ('"some-model"', '""', 9, "It is empty"),
        ("context = 8192", "contxt = 8192", 11, "Did you mean context?"),
        ('"openai-chat"', '"openai"', 8, "one of local, openai-chat"),
        ("http://", "", 10, "http://"),
        ('model = "some-model"', "", 7, "names no model"),
        ("[models.work]", "[models.qwen3.5]", 7, '[models."qwen3.5"]'),
        ('"some-model"', "some-model", 9, "not valid TOML"),
        ('"some-model"', "“some-model”", 9, "curly quotes"),
        ("top_k = 5", "top_k =\u00a05", 12, "no-break"),
        ("top_k = 5", 'top_k = "5', 12, "not valid TOML"),
    ],
)
def test_a_typo_is_named_with_its_file_line_and_remedy(home, right, wrong, line, words):
    (problem,) = read(home, GOOD.replace(right, wrong)).problems
    assert f"config.toml, line {line}" in problem.cause
    assert words in str(problem)


def test_what_is_right_in_a_faulty_file_applies_but_half_a_preset_does_not(home):
    settings = read(home, GOOD.replace("base_url", "baseurl"))
    assert (settings.sampling.temperature, settings.models) == (0.2, {})


def test_a_key_pasted_into_the_settings_is_not_repeated(home):
    (problem,) = read(home, GOOD + 'api_key_env = "sk-secret"').problems
    assert "secret" not in str(problem)


def test_utf_16_needs_no_mark(home):
    assert not read(home, GOOD, "utf-16-le").problems


def test_control_characters_are_shown_and_not_obeyed():
    assert printable("a\x1b[2J\x9b\x07\r\n\tb\u202e") == "a␛[2J\ufffd␇\n\tb\ufffd"


@pytest.mark.parametrize(
    ("text", "encoding", "words"),
    [
        ("\0" * 9 + GOOD, "utf-8", "Save it as UTF-8"),
        ("{\\rtf1\\ansi " + GOOD, "utf-8", "it is rich text"),
        (GOOD + "#" * 1_000_000, "utf-8", "larger than 1 MB"),
        (GOOD + "seed = " + "9" * 5000, "utf-8", "huge number"),
        (GOOD + "seed = " + "[" * 5000, "utf-8", "nests too deeply"),
    ],
    ids=["binary", "rich", "large", "number", "deep"],
)
def test_a_file_that_cannot_be_taken_as_it_was_saved_says_why(home, text, encoding, words):
    (problem,) = read(home, text, encoding).problems
    assert "config.toml" in problem.cause
    assert words in str(problem)


def test_a_second_byte_order_mark_is_no_fault(home):
    assert read(home, "\ufeff" + GOOD, "utf-8-sig").default_model == "work"


@pytest.mark.parametrize("name", ["config.toml.txt", "Config.TOML"])
def test_a_file_with_nearly_the_right_name_is_read_or_pointed_out(home, name):
    (home / name).write_text(GOOD, "utf-8")
    settings = load_settings(home / "config.toml")
    assert settings.default_model == "work" or f"{name} has the wrong name" in settings.problems[0].cause
    assert read(home, GOOD).problems == ()
