"""`/v1/embeddings`."""

import asyncio
import struct
from base64 import b64encode
from typing import Any, Literal

from msgspec import Struct

from tuffy_tui.app.served_models import ServedModels
from tuffy_tui.server.errors import ApiError, blaming
from tuffy_tui.server.wire import Json, read_fields

MOST_INPUTS = 2048


class EmbeddingFields(Struct):
    """The fields that are supported."""

    input: str | list[Any]
    model: str | None = None
    encoding_format: Literal["float", "base64"] = "float"
    dimensions: int | None = None


async def embeddings_for(body: bytes, models: ServedModels) -> Json:
    fields = await asyncio.to_thread(read_fields, body, EmbeddingFields, ["user"])
    texts = [fields.input] if isinstance(fields.input, str) else fields.input
    if not all(isinstance(text, str) for text in texts):
        raise ApiError(400, "input must be text or a list of texts. Token ids are not supported.", "input")
    if not 0 < len(texts) <= MOST_INPUTS:
        raise ApiError(400, f"input must have 1 to {MOST_INPUTS:,} texts.", "input")
    with blaming("input"):
        model, vectors, tokens = await models.embed(fields.model, texts)
    size = len(vectors[0]) // 4
    if fields.dimensions not in (None, size):
        raise ApiError(400, f"The vectors of {model} have {size} dimensions, and cannot be shortened.", "dimensions")
    is_base64 = fields.encoding_format == "base64"
    encoded = (b64encode(each).decode() if is_base64 else struct.unpack(f"<{size}f", each) for each in vectors)
    data = [{"object": "embedding", "index": index, "embedding": each} for index, each in enumerate(encoded)]
    return {"object": "list", "data": data, "model": model, "usage": {"prompt_tokens": tokens, "total_tokens": tokens}}
