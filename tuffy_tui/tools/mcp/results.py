"""A server's result, as a tool's output."""

import json

from mcp import types

from tuffy_tui.core.messages import Image
from tuffy_tui.core.text import counted
from tuffy_tui.tools.base import Output

# What every provider takes.
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_MOST_IMAGE_CHARACTERS = 5_000_000
_MOST_IMAGES = 8


def output_of(result: types.CallToolResult, room: int) -> Output:
    texts: list[str] = []
    images: list[Image] = []
    for block in result.content:
        if isinstance(block, types.ImageContent) and _is_usable(block) and len(images) < _MOST_IMAGES:
            images.append(Image(block.mime_type, block.data))
        else:
            texts.append(_text_of(block))
    # Servers are meant to repeat structured content as text, and it would be wasteful to send both.
    if result.structured_content is not None and not any(block.type == "text" for block in result.content):
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    text = "\n".join(texts)
    sizes = ((len(text.splitlines()), "line"), (len(images), "image"))
    outcome = ", ".join(counted(count, noun) for count, noun in sizes if count)
    if len(text) > room:
        notice = f"\n[Cut: the result has {len(text):,} characters. Ask for less.]"
        text = text[: max(0, room - len(notice))] + notice
    return Output(text, tuple(images), outcome, error="failed" if result.is_error else "")


def _is_usable(image: types.ImageContent) -> bool:
    return image.mime_type in _IMAGE_TYPES and 0 < len(image.data) <= _MOST_IMAGE_CHARACTERS


def _text_of(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ResourceLink):
        return f"[{block.name}: {block.uri}]"
    if not isinstance(block, types.EmbeddedResource):
        return f"[Left out: {block.mime_type}]"
    if isinstance(block.resource, types.TextResourceContents):
        return block.resource.text
    return f"[Left out: the binary file {block.resource.uri}]"
