"""Equations as LaTeX, from Office's markup and from MathML."""

from collections import defaultdict
from typing import Any
from xml.etree.ElementTree import Element

from tuffy_tui.documents.formats.package import value_at

# How each construct is written. Office names its parts, and MathML counts them.
_OFFICE = {
    "f": r"\frac{{{num}}}{{{den}}}",
    "sSup": "{e}^{{{sup}}}",
    "sSub": "{e}_{{{sub}}}",
    "sSubSup": "{e}_{{{sub}}}^{{{sup}}}",
    "sPre": "{{}}_{{{sub}}}^{{{sup}}}{e}",
    "limLow": "{e}_{{{lim}}}",
    "limUpp": "{e}^{{{lim}}}",
    "func": "{fName} {e}",
    "bar": r"\overline{{{e}}}",
}
_MATHML = {
    "mfrac": r"\frac{{{0}}}{{{1}}}",
    "msup": "{0}^{{{1}}}",
    "mover": "{0}^{{{1}}}",
    "msub": "{0}_{{{1}}}",
    "munder": "{0}_{{{1}}}",
    "msubsup": "{0}_{{{1}}}^{{{2}}}",
    "munderover": "{0}_{{{1}}}^{{{2}}}",
    "mroot": r"\sqrt[{1}]{{{0}}}",
}
_SEPARATORS = {"m": r" \\ ", "eqArr": r" \\ ", "mr": " & ", "mtable": r" \\ ", "mtr": " & "}


def office_equation(element: Element) -> str:
    return f"${text}$" if (text := _office(element)) else ""


def _office(element: Element) -> str:
    tag = element.tag
    if tag == "t":
        return element.text or ""
    if tag.endswith("Pr") or tag in ("del", "moveFrom"):
        return ""
    children = [(child.tag, _office(child)) for child in element if not child.tag.endswith("Pr")]
    parts = defaultdict(str, children)
    if tag == "f" and value_at(element, "fPr/type") == "noBar":
        return rf"{parts['num']} \atop {parts['den']}"
    if tag in _OFFICE:
        return _OFFICE[tag].format_map(parts)
    if tag == "rad":
        return rf"\sqrt[{parts['deg']}]{{{parts['e']}}}".replace("[]", "", 1)
    if tag == "acc":
        return parts["e"] + value_at(element, "accPr/chr", default="\u0302")
    if tag == "nary":
        limits = "".join(f"{mark}{{{parts[part]}}}" for mark, part in (("_", "sub"), ("^", "sup")) if parts[part])
        return f"{value_at(element, 'naryPr/chr', default='∫')}{limits} {parts['e']}"
    texts = [text for _, text in children]
    if tag == "d":
        inside = value_at(element, "dPr/sepChr", default="|").join(texts)
        return value_at(element, "dPr/begChr", default="(") + inside + value_at(element, "dPr/endChr", default=")")
    return _SEPARATORS.get(tag, "").join(texts)


def mathml_equation(element: Any) -> str:
    """`element` is from either lxml or ElementTree."""
    for annotation in element.iter("annotation"):
        if annotation.get("encoding") == "application/x-tex" and annotation.text:
            return f"${annotation.text.strip()}$"
    return f"${text}$" if (text := _mathml(element)) else ""


def _mathml(element: Any) -> str:
    tag = element.tag.rpartition(":")[2]
    if tag.startswith("annotation"):
        return ""
    texts = [_mathml(child) for child in element]
    if tag in _MATHML:
        return _MATHML[tag].format(*texts, "", "", "")
    if tag == "mfenced":
        return f"{element.get('open', '(')}{','.join(texts)}{element.get('close', ')')}"
    text: str = (element.text or "").strip() + _SEPARATORS.get(tag, "").join(texts)
    return rf"\sqrt{{{text}}}" if tag == "msqrt" else text
