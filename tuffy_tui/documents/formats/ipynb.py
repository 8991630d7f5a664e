"""Jupyter notebooks: each cell with its outputs."""

import json
import re
from collections.abc import Iterator
from typing import Any

from tuffy_tui.documents import refusals
from tuffy_tui.documents.document import Section
from tuffy_tui.documents.formats.html import blocks_of
from tuffy_tui.documents.formats.layout import joined
from tuffy_tui.text.encoding import decode_file

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_INLINE_DATA = re.compile(r"(data:[\w/+.-]+;base64,)[A-Za-z0-9+/=]+")


def read(data: bytes, name: str) -> Iterator[Section]:
    notebook = json.loads(decode_file(data))
    if not isinstance(notebook, dict) or "cells" not in notebook:
        raise refusals.damaged(name, "it has no cells, as a notebook of version 4 has")
    metadata = notebook.get("metadata", {})
    language = metadata.get("language_info", {}).get("name") or metadata.get("kernelspec", {}).get("language", "")
    for number, cell in enumerate(notebook["cells"], 1):
        text = _text(cell.get("source"))
        if cell.get("cell_type") != "code":
            text = _INLINE_DATA.sub(r"\1…", text)
        elif text.strip():
            fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
            text = f"{fence}{language}\n{text.rstrip()}\n{fence}"
        if outputs := "\n".join(_output(each).rstrip() for each in cell.get("outputs") or ()).strip("\n"):
            text += f"\nOutput:\n{_as_last_shown(outputs)}"
        yield Section(f"cell {number}", text)


def _text(value: str | list[str] | None) -> str:
    return "".join(value or "")


def _output(output: dict[str, Any]) -> str:
    if output.get("output_type") == "error":
        return "\n".join(output.get("traceback") or [f"{output.get('ename')}: {output.get('evalue')}"])
    data = output.get("data", {})
    if any(kind.startswith("image/") for kind in data):
        return "[Picture]"
    page = joined(blocks_of(_text(data.get("text/html"))))
    rich = _text(data.get("text/markdown")) or page or _text(data.get("text/latex"))
    as_json = json.dumps(data["application/json"], ensure_ascii=False) if "application/json" in data else ""
    return _text(output.get("text")) or rich or as_json or _text(data.get("text/plain"))


def _as_last_shown(output: str) -> str:
    """Drop colours, and the earlier states of a progress bar."""
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in _COLOUR.sub("", output).split("\n"))
