"""A model hub on loopback, and a tiny model in the transformers layout for it to serve."""

import hashlib
import json
import re
import struct
import threading

import numpy as np

from tests.support.models import CHATML
from tests.support.server import Loopback


class Hub(Loopback):
    """Refuses whatever is not in `repos`. While `flowing` is clear, a download stops halfway.

    `starts` has the byte at which each download began. A file in `garbled` is sent with its last byte changed.
    """

    def __init__(self):
        self.repos = {}
        self.fetched = []
        self.starts = []
        self.garbled = set()
        self.takes_ranges = True
        self.flowing = threading.Event()
        self.flowing.set()

    def handle(self, request):
        path = request.path.split("?")[0].strip("/")
        repo, _, file = path.removeprefix("api/models/").partition("/resolve/main/")
        if repo not in self.repos or (file and file not in self.repos[repo]):
            return self.respond(request, 403)
        if not file:
            listing = {
                "id": repo,
                "siblings": [{"rfilename": name, "size": len(data)} for name, data in self.repos[repo].items()],
            }
            return self.respond(request, 200, json.dumps(listing).encode())
        data = self.repos[repo][file]
        tag = hashlib.sha256(data).hexdigest()
        asked = re.fullmatch(r"bytes=(\d+)-\d*", request.headers.get("Range", "")) if self.takes_ranges else None
        start = int(asked[1]) if asked else 0
        headers = {"Content_Length": len(data) - start, "ETag": f'"{tag}"', "X_Repo_Commit": "a" * 40}
        span = f"bytes {start}-{len(data) - 1}/{len(data)}" if asked else None
        self.respond(request, 206 if asked else 200, Content_Range=span, **headers)
        if request.command == "GET":
            self.fetched.append(file)
            self.starts.append(start)
            if file in self.garbled:
                data = data[:-1] + bytes([data[-1] ^ 1])
            middle = max(start, len(data) // 2)
            request.wfile.write(data[start:middle])
            self.flowing.wait(60)
            request.wfile.write(data[middle:])
        return None


def _byte_spellings():
    """Byte-level BPE spells the unprintable bytes with the code points from 256 up."""
    shown = [*range(33, 127), *range(161, 173), *range(174, 256)]
    return [chr(code) for code in (*shown, *range(256, 256 + 256 - len(shown)))]


def llama_files(sentencepiece=False, **config):
    width, hidden = 64, 96
    if sentencepiece:
        tokens = [*(f"<0x{byte:02X}>" for byte in range(256)), "▁", "a", "b", "c", "ab", "bc"]
        merges = ["b c", "a b"]
    else:
        tokens, merges = [*_byte_spellings(), "ab"], ["a b"]
    added = [
        {"id": len(tokens) + n, "content": t, "special": True} for n, t in enumerate(("<|im_start|>", "<|im_end|>"))
    ]
    config = {
        "model_type": "llama",
        "hidden_size": width,
        "intermediate_size": hidden,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "max_position_embeddings": 2048,
        "rms_norm_eps": 1e-5,
        "vocab_size": len(tokens) + 2,
        **config,
    }
    layer = {
        "input_layernorm": (width,),
        "post_attention_layernorm": (width,),
        "self_attn.q_proj": (width, width),
        "self_attn.k_proj": (width // 2, width),
        "self_attn.v_proj": (width // 2, width),
        "self_attn.o_proj": (width, width),
        "mlp.gate_proj": (hidden, width),
        "mlp.up_proj": (hidden, width),
        "mlp.down_proj": (width, hidden),
    }
    shapes = {"embed_tokens": (len(tokens) + 2, width), "norm": (width,)} | {
        f"layers.0.{n}": s for n, s in layer.items()
    }
    random, index, data = np.random.default_rng(0), {}, b""
    for name, shape in shapes.items():
        weights = random.normal(0, 0.3, shape)
        if name == "embed_tokens":
            weights[-2:] = 0  # So that it never picks a special token.
        values = weights.astype("<f4").tobytes()
        index[f"model.{name}.weight"] = {
            "dtype": "F32",
            "shape": shape,
            "data_offsets": [len(data), len(data + values)],
        }
        data += values
    model = {
        "type": "BPE",
        "vocab": {t: n for n, t in enumerate(tokens)},
        "merges": merges,
        "byte_fallback": sentencepiece,
    }
    documents = {
        "config.json": config,
        "tokenizer.json": {"model": model, "added_tokens": added, "pre_tokenizer": {"type": "ByteLevel"}},
        "tokenizer_config.json": {"eos_token": "<|im_end|>", "chat_template": CHATML},
    }
    header = json.dumps(index).encode()
    files = {name: json.dumps(document).encode() for name, document in documents.items()}
    return files | {"model.safetensors": struct.pack("<Q", len(header)) + header + data}
