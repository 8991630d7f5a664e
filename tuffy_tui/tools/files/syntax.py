"""Finding a syntax error in a file that has just been written. None of it is run."""

import ast
import json
import tomllib
import warnings
from pathlib import PurePath

_BRACKETED = {".c", ".cc", ".cpp", ".cs", ".css", ".go", ".h", ".hpp", ".java", ".js", ".kt", ".mjs", ".cjs", ".php"}
_BRACKETED |= {".rs", ".scala", ".swift", ".ts"}
_PAIRS = {"(": ")", "[": "]", "{": "}"}
_LARGEST_CHECKED = 300_000


def parse_python(source: str) -> ast.Module | None:
    try:
        return _python(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def new_syntax_error(file_name: str, before: str, after: str) -> str:
    """The syntax error that an edit introduced, or "". A file that already had one may be in an unknown dialect."""
    error = syntax_error(file_name, after)
    return "" if error and before.strip() and syntax_error(file_name, before) else error


def syntax_error(file_name: str, source: str) -> str:
    """The file's first syntax error, or "". In C-like languages, only unpaired brackets are found."""
    suffix = PurePath(file_name).suffix.lower()
    if len(source) > _LARGEST_CHECKED:
        return ""
    try:
        if suffix in (".py", ".pyi"):
            _python(source)
        elif suffix == ".json":
            json.loads(source)
        elif suffix == ".toml":
            tomllib.loads(source)
        elif suffix in (".yaml", ".yml"):
            return _yaml_error(source)
        elif suffix in _BRACKETED:
            return _unpaired_bracket(file_name, source)
    except SyntaxError as error:
        return f"line {error.lineno}: {error.msg}"
    except ValueError as error:
        return str(error)
    except (RecursionError, MemoryError):
        pass  # It nests too deeply to tell.
    return ""


def _python(source: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):  # A warning, such as for a bad escape, would garble the screen.
        return ast.parse(source)


def _yaml_error(source: str) -> str:
    import yaml

    try:
        list(yaml.parse(source, yaml.SafeLoader))
    except yaml.YAMLError as error:
        return " ".join(str(error).split())
    return ""


def _unpaired_bracket(file_name: str, source: str) -> str:
    from pygments.lexers import get_lexer_for_filename
    from pygments.token import Operator, Punctuation, is_token_subtype

    unclosed: list[tuple[str, int]] = []
    line = 1
    for kind, text in get_lexer_for_filename(file_name.lower(), stripnl=False).get_tokens(source):
        for character in text if is_token_subtype(kind, Punctuation) or is_token_subtype(kind, Operator) else "":
            if character in _PAIRS:
                unclosed.append((character, line))
            elif character in _PAIRS.values() and (not unclosed or _PAIRS[unclosed.pop()[0]] != character):
                return f"line {line}: unmatched {character!r}"
        line += text.count("\n")
    return f"line {unclosed[-1][1]}: {unclosed[-1][0]!r} is never closed" if unclosed else ""
