"""Common LaTeX as Unicode. A formula with anything else in it is left as it is written, so that nothing is lost."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

_DELIMITED = re.compile(r"\$\$(.+)\$\$|\\\((.+)\\\)|\\\[(.+)\\\]|\$(.+)\$", re.DOTALL)
# Dollars also stand before prices and variables, and brackets are escaped in prose.
_SIGN_OF_MATHS = re.compile(r"[\\^=<>+]|_[\d{]|_[a-z]\b|^[A-Za-z](\([a-z]\))?$")
_SCRIPT = re.compile(r"(?<!\\)([\^_])(\{|\\[A-Za-z]+|\w)")
_SCRIPTS = {
    "superscript": ("^", "0123456789+-=()inkxT∘", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁼⁽⁾ⁱⁿᵏˣᵀ°"),
    "subscript": ("_", "0123456789+-=()ijkmnx", "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎ᵢⱼₖₘₙₓ"),
}
_ENDS_IN_A_TERM, _TERM = re.compile(r"[\w)/]"), re.compile(r"[\w(]|\\(?!right|[,; ])")
_FRACTIONS, _PLAIN_TEXT = ("frac", "dfrac", "tfrac"), ("text", "textbf", "mathrm", "operatorname", "boxed")
_STYLES = ("mathbb", "mathbf", "mathcal", "vec", "hat", "bar", "dot", "tilde")
_SIZES = ("left", "right", "big", "Big", "displaystyle")
_LONGEST = 2000


@lru_cache(maxsize=1024)
def drawn(formula: str) -> str:
    """`formula` includes its delimiters."""
    if len(formula) > _LONGEST or not (match := _DELIMITED.fullmatch(formula)) or not match.lastindex:
        return formula
    if match.lastindex > 2 and not _SIGN_OF_MATHS.search(match[match.lastindex]):
        return formula
    from pylatexenc.latexwalker import LatexWalker, LatexWalkerError

    source = _SCRIPT.sub(_as_macro, re.sub(r"(?<!\\)%", r"\\%", match[match.lastindex]))
    try:
        nodes = LatexWalker(source, _parsing_rules(), tolerant_parsing=False).get_latex_nodes()[0]
        return re.sub(" +", " ", _text(nodes)).strip() or formula
    except (LatexWalkerError, ValueError, RecursionError):
        return formula


def _as_macro(script: re.Match[str]) -> str:
    return ("\\superscript" if script[1] == "^" else "\\subscript") + ("{" if script[2] == "{" else f"{{{script[2]}}}")


@cache
def _parsing_rules() -> Any:
    from pylatexenc.latexwalker import get_default_latex_context_db
    from pylatexenc.macrospec import MacroSpec

    rules = get_default_latex_context_db()
    with_one = [MacroSpec(name, "{") for name in (*_SCRIPTS, *_PLAIN_TEXT, *_STYLES)]
    rules.add_context_category("tuffy", [*with_one, *(MacroSpec(name, "{{") for name in _FRACTIONS)], prepend=True)
    return rules


@cache
def _converter() -> Any:
    from pylatexenc.latex2text import LatexNodes2Text

    return LatexNodes2Text()


def _text(nodes: Sequence[Any]) -> str:
    """Raises `ValueError` at what it does not know. The library would leave that out."""
    text = ""
    for node, following in zip(nodes, [*nodes[1:], None], strict=False):
        if hasattr(node, "macroname"):
            piece = _macro(node)
            # Without brackets, 1/2x would seem to have x below the line.
            is_touching = _ENDS_IN_A_TERM.search(text[-1:]) or (following and _TERM.match(following.latex_verbatim()))
            text += f"({piece})" if node.macroname in _FRACTIONS and is_touching else piece
        elif hasattr(node, "chars"):
            text += node.chars
        elif hasattr(node, "delimiters") and not hasattr(node, "displaytype"):
            inner = _text(node.nodelist)
            text += inner if len(inner) < 2 else f"({inner})"
        else:
            raise ValueError(node)
    return text


def _macro(node: Any) -> str:
    name, arguments = node.macroname, [each for each in getattr(node.nodeargd, "argnlist", ()) if each]
    parts = [
        _text(getattr(each, "nodelist", None) or [each]).strip(" " * (name not in _PLAIN_TEXT)) for each in arguments
    ]
    if name in _FRACTIONS:
        return "/".join(map(_grouped, parts))
    if name == "sqrt" and len(parts) == 1:
        return f"√{_grouped(parts[0])}"
    if name in _SCRIPTS:
        return _script("".join(parts), *_SCRIPTS[name])
    if name in _PLAIN_TEXT or name in _SIZES:
        return "".join(parts)
    if (name in _STYLES and len("".join(parts)) == 1) or not arguments:
        symbol = str(_converter().node_to_text(node))
        if symbol and "\n" not in symbol:
            return symbol + " " * bool(node.macro_post_space and not arguments)
    raise ValueError(name)


def _script(text: str, sign: str, usual: str, small: str) -> str:
    if not text:
        raise ValueError(sign)
    if set(text) <= set(usual):
        return text.translate(str.maketrans(usual, small))
    return sign + (text if len(text) == 1 else f"({text})")


def _grouped(text: str) -> str:
    return text if re.fullmatch(r"[\d.]+|d?[^\W\d]|\w[⁰-₎²³¹]+", text) else f"({text})"
