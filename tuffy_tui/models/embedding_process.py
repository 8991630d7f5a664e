"""The child process that runs the embedding model for recall."""

import base64
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from tuffy_tui.engine.protocol import Job, Json, Server
from tuffy_tui.models.embedding import FILES

_MOST_TOKENS, _MOST_NEAREST = 256, 50
_SECONDS_TO_CATCH_UP = 1.5
_vectors: dict[str, Any] = {}


@cache
def _model(folder: str) -> Callable[[str], Any]:
    import numpy as np
    import onnxruntime  # type: ignore[import-untyped]
    from tokenizers import Tokenizer

    onnxruntime.disable_telemetry_events()
    vocabulary, weights = (str(Path(folder, file)) for file in FILES)
    described = Tokenizer.from_file(vocabulary)
    described.padding = None
    tokeniser, options = described.compile(), onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # The chat's model wants the cores.
    session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])

    def embed(text: str) -> Any:
        ids = np.array([tokeniser.encode(text).ids[:_MOST_TOKENS]], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = session.run(None, inputs)[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean)

    return embed


def nearest(job: Job) -> Json:
    """Rank texts by similarity to the query. New ones are embedded in order up to a deadline, the rest next time."""
    embed = _model(job.args["folder"])
    query, deadline, cosines = embed(job.args["query"]), time.monotonic() + _SECONDS_TO_CATCH_UP, []
    for index, text in enumerate(job.args["texts"]):
        if text not in _vectors and time.monotonic() < deadline and not job.cancelled:
            _vectors[text] = embed(text)
        if text in _vectors:
            cosines.append((index, float(_vectors[text] @ query)))
    return {"nearest": sorted(cosines, key=lambda pair: -pair[1])[:_MOST_NEAREST]}


def vectors(job: Job) -> Json:
    """Embed texts, a byte for each dimension. A cosine does not depend on the scale, so each uses the whole range."""
    made = map(_model(job.args["folder"]), job.args["texts"])
    scaled = ((each * 127 / abs(each).max()).round().astype("int8") for each in made)
    return {"vectors": [base64.b64encode(each.tobytes()).decode() for each in scaled]}


if __name__ == "__main__":
    Server().serve({"nearest": nearest, "vectors": vectors})
