"""Only one module may use Textual's private parts, so that an upgrade has one place to check."""

import ast
import inspect
import re
from functools import cache
from importlib import import_module
from pathlib import Path

from tuffy_tui import ui
from tuffy_tui.ui import textual_patches

PRIVATE = re.compile(r"(?:self\.|def )(_[a-z]\w*)")


@cache
def private_names_in(module):
    return set(PRIVATE.findall(inspect.getsource(import_module(module))))


def uses_in(path):
    text, root = path.read_text(encoding="utf-8"), Path(ui.__file__).parents[2]
    module = import_module(".".join(path.relative_to(root).with_suffix("").parts))
    yield from re.findall(r"(?:from|import) textual[\w.]*(?:\.| import (?:.*, )?)_\w+", text)
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr):
            is_own = ast.unparse(node.value) == "self" or node.attr in ("_replace", "_fields")
            yield from [] if is_own else [ast.unparse(node)]
        elif isinstance(node, ast.ClassDef) and (kind := getattr(module, node.name, None)):
            own = set(PRIVATE.findall(ast.unparse(node)))
            for base in (each.__module__ for each in kind.__mro__ if each.__module__.startswith("textual")):
                yield from (f"{node.name}.{name}" for name in own & private_names_in(base))


def test_only_one_module_uses_them():
    paths = [path for path in Path(ui.__file__).parent.rglob("*.py") if path.name != "__init__.py"]
    uses = {path: found for path in paths if (found := sorted(set(uses_in(path))))}
    assert uses.pop(Path(textual_patches.__file__))
    assert uses == {}
