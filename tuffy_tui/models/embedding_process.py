"""The child process that runs the embedding model for recall."""

import base64
import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from tuffy_tui.engine.protocol import Job, Json, Server

_MOST_TOKENS = 256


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
def _model(vocabulary: str, weights: str) -> Callable[[str], Any]:
    import numpy as np
    from tokenizers import Tokenizer

    described = Tokenizer.from_file(vocabulary)
    described.padding = None
    tokeniser = described.compile()
    if weights.endswith(".onnx"):
        encode = _onnx_encoder(weights)
    else:
        from tuffy_tui.models.embedding_bert import Bert

        encode = Bert(Path(weights)).encode

    def embed(text: str) -> Any:
        mean = encode(np.array(tokeniser.encode(text).ids[:_MOST_TOKENS], dtype=np.int64)).mean(axis=0)
        return mean / np.linalg.norm(mean)

    return embed


def vectors(job: Job) -> Json:
    """Embed texts, a byte for each dimension. A cosine does not depend on the scale, so each uses the whole range."""
    embed, made = _model(*job.args["files"]), []
    for text in job.args["texts"]:
        job.stop_if_cancelled()
        vector = embed(text)
        made.append(base64.b64encode((vector * 127 / abs(vector).max()).round().astype("int8").tobytes()).decode())
    return {"vectors": made}


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["VECLIB_MAXIMUM_THREADS"] = "1"  # The chat's model wants the cores.
    Server().serve({"vectors": vectors})
