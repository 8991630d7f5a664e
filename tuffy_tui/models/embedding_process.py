"""The child process that runs the embedding model for recall."""

import base64
import math
import os
import threading
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from tuffy_tui.core.errors import UsageError
from tuffy_tui.engine.protocol import Job, Json, PipeServer
from tuffy_tui.models.embedding_models import MOST_TOKENS_TO_EMBED

_MOST_TOKENS = 256
_loading = threading.Lock()  # Queries have a thread of their own, and the model must not be loaded twice.


def _onnx_encoder(weights: str) -> Callable[[Any], Any]:
    import numpy as np
    import onnxruntime  # type: ignore[import-untyped]

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])

    def encode(tokens: Any) -> Any:
        ids = tokens[None]
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return session.run(None, inputs)[0][0]

    return encode


@lru_cache(maxsize=1)
def _encoder(weights: str) -> Callable[[Any], Any]:
    if weights.endswith(".onnx"):
        return _onnx_encoder(weights)
    from tuffy_tui.models.embedding_bert import Bert

    return Bert(Path(weights)).encode


@lru_cache(maxsize=2)
def _tokeniser(vocabulary: str, *, may_truncate: bool) -> Any:
    from tokenizers import Tokenizer

    described = Tokenizer.from_file(vocabulary)
    described.padding = None
    if not may_truncate:
        described.truncation = None
    return described.compile()


def vectors(job: Job) -> Json:
    """Embed texts, a byte for each dimension. A cosine does not depend on the scale, so each uses the whole range."""
    import numpy as np

    vocabulary, weights = job.args["files"]
    with _loading:
        tokeniser, encode = _tokeniser(vocabulary, may_truncate=True), _encoder(weights)
    made = []
    for text in job.args["texts"]:
        job.stop_if_cancelled()
        vector = encode(np.array(tokeniser.encode(text).ids[:_MOST_TOKENS], dtype=np.int64)).mean(axis=0)
        made.append(base64.b64encode((vector * 127 / abs(vector).max()).round().astype("int8").tobytes()).decode())
    return {"vectors": made}


def whole_vector(job: Job) -> Json:
    """Embed a text as a unit vector of float32, and count its tokens. A long text is read in parts, and averaged."""
    import numpy as np

    vocabulary, weights = job.args["files"]
    with _loading:
        tokeniser, encode = _tokeniser(vocabulary, may_truncate=False), _encoder(weights)
    start, *tokens, end = tokeniser.encode(job.args["text"]).ids
    if len(tokens) > MOST_TOKENS_TO_EMBED:
        size = f"it has {len(tokens):,} tokens, of {MOST_TOKENS_TO_EMBED:,} at most"
        raise UsageError(f"Input {job.args['index']} is too large: {size}.", "Split it.")
    total = np.float32(0)
    for part in np.array_split(tokens, max(math.ceil(len(tokens) / (_MOST_TOKENS - 2)), 1)):
        job.stop_if_cancelled()
        total += encode(np.array([start, *part, end], dtype=np.int64)).sum(axis=0)
    vector = (total / np.linalg.norm(total)).astype("<f4")
    return {"vector": base64.b64encode(vector.tobytes()).decode(), "tokens": len(tokens) + 2}


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["VECLIB_MAXIMUM_THREADS"] = "1"  # The chat's model wants the cores.
    PipeServer().serve({"vectors": vectors, "whole_vector": whole_vector})
