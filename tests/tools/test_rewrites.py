"""Edits that land although they are printed as code, or miss the file's whitespace."""

import pytest

from tuffy_tui.tools.base import ToolError
from tuffy_tui.tools.files.editing import edited
from tuffy_tui.tools.files.rewrites import with_rewrite
from tuffy_tui.tools.files.syntax import new_syntax_error

SOURCE = '''import os


@cache
def area(r):
    """Of a circle."""
    return 3 * r


class Box:
    def width(self):
        return 1

    def height(self):
        return 2
'''


def test_a_function_is_replaced_with_its_import_and_keeps_its_docstring_and_decorator():
    code = "import math\n\ndef area(r):\n    return math.pi * r * r\n\nprint(area(2))\n"
    expected = SOURCE.replace("3 * r", "math.pi * r * r").replace("import os\n", "import os\nimport math\n")
    assert with_rewrite("a.py", SOURCE, code) == expected


@pytest.mark.parametrize(
    "code", ["def width(self):\n    return 5\n", "class Box:\n  def width(self):\n      return 5\n"]
)
def test_a_method_is_replaced_and_its_neighbours_stay(code):
    assert with_rewrite("a.py", SOURCE, code) == SOURCE.replace("return 1", "return 5")


@pytest.mark.parametrize(
    "code",
    [
        "def area(r):\n    # ... rest of the code\n    return 1\n",
        "def area(r, unit=1): ...\n",
        "def area(r):\n    assert r > 0\n",
        "class Box:\n    depth: int = 2\n",
        "def width():\n    return 5\n",
        "print(area(2))\n",
    ],
)
def test_an_abridged_version_or_an_example_changes_nothing(code):
    assert with_rewrite("a.py", SOURCE, code) is None


def test_fields_that_are_not_shown_stay_and_globals_that_the_code_needs_come_along():
    source = "KEY = load()\nlimit = 3\n\n\nclass C:\n    size = 1\n\n    def f(self):\n        return limit\n"
    code = "KEY = 'yours'\nlimit = 5\nseen = {}\nclass C:\n    def f(self):\n        return seen or limit\n"
    expected = "seen = {}\n" + source.replace("3", "5").replace("return", "return seen or")
    assert with_rewrite("a.py", source, code) == expected


@pytest.mark.parametrize(("keeps", "docstring"), [(True, "Of a circle."), (False, "Other.")])
def test_a_fix_leaves_the_docstring_as_it_was(keeps, docstring):
    rewritten = with_rewrite("a.py", SOURCE, 'def area(r):\n    """Other."""\n    return r', keeps_docstrings=keeps)
    assert rewritten == SOURCE.replace("3 * r", "r").replace("Of a circle.", docstring)


def test_a_nested_function_is_replaced_alone_or_moved_out():
    source = "def f(x):\n    def g(y):\n        return y\n    return g(x)\n"
    assert with_rewrite("a.py", source, "def g(y):\n    return -y") == source.replace("return y", "return -y")
    moved = "def g(y):\n    return -y\n\n\ndef f(x):\n    return g(x)\n"
    assert with_rewrite("a.py", source, moved) == moved


def test_other_languages_and_whole_files_are_rewritten():
    script = "export function add(a, b) {\n  return a - b;\n}\n\nfunction other() {\n  return 1;\n}\n"
    assert with_rewrite("a.js", script, "function add(a, b) {\n  return a + b;\n}") == script.replace("-", "+")
    settings = '[server]\nhost = "localhost"\nport = 80\ndebug = false\n'
    assert with_rewrite("a.toml", settings, new := settings.replace("80", "81")) == new
    assert with_rewrite("a.toml", settings, "port = 81\n") is None


def test_a_near_miss_in_whitespace_applies_with_the_files_own_indentation():
    before = b"def f(x):\r\n\tif x>1:\r\n\t\treturn 1\r\n"
    after = edited(before, "if x > 1:\n    return 1", "if x>2:\n    return 2", 1000)
    assert after == b"def f(x):\r\n\tif x>2:\r\n\t\treturn 2\r\n"


@pytest.mark.parametrize(
    ("before", "old"),
    [(b"x=1\nx=1\n", "x = 1"), (b"max=10\n", "x = 1"), (b"if a:\n  x()\ny()\n", "if a:\n  x()\n  y()")],
)
def test_a_miss_that_is_more_than_whitespace_is_refused(before, old):
    with pytest.raises(ToolError):
        edited(before, old, "z", 1000)


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("a.py", "x = 1", "x = (1"),
        ("a.json", "[1]", "[1,]"),
        ("a.toml", "a = 1", "a ="),
        ("a.yaml", "a: [1]", "a: [1"),
        ("a.js", "f('(') // {", "f(() => {)"),
    ],
)
def test_only_a_new_syntax_error_is_reported(name, good, bad):
    found = [new_syntax_error(name, *change) for change in (("", good), (good, bad), (bad, bad))]
    assert list(map(bool, found)) == [False, True, False]
