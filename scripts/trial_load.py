"""Run a tiny model with random weights, to prove that a build of llama.cpp works on this machine.

    trial_load.py VERSION BACKEND FILE

It fails unless the binding is of that version, finds a GPU if BACKEND needs one, and computes sound logits.
"""

import sys

import gguf
import llama_cpp
import llama_cpp.mtmd_cpp
import numpy as np

WIDTH, HEADS, VOCABULARY, PROMPT = 256, 4, 512, 48
Type = gguf.GGMLQuantizationType
MATRICES = {
    "token_embd": (VOCABULARY, Type.F16),
    "output": (VOCABULARY, Type.Q8_0),
    **{f"blk.0.attn_{name}": (WIDTH, Type.Q8_0) for name in ("q", "k", "v", "output")},
    **{f"blk.0.ffn_{name}": (WIDTH, Type.Q4_0) for name in ("gate", "up", "down")},
}


def write_model(path: str) -> None:
    writer, random = gguf.GGUFWriter(path, "llama"), np.random.default_rng(0)
    writer.add_block_count(1)
    writer.add_context_length(256)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_head_count(HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    special = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    writer.add_token_list([*special, *map(str, range(VOCABULARY - len(special)))])
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        writer.add_tensor(f"{name}.weight", np.ones(WIDTH, np.float32))
    for name, (rows, kind) in MATRICES.items():
        weights = random.normal(0, 0.05, (rows, WIDTH)).astype(np.float32)
        writer.add_tensor(f"{name}.weight", gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def last_logits(model: llama_cpp.Llama, *batches: range) -> np.ndarray:
    model.reset()
    for batch in batches:
        model.eval(batch)
    return np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(model.ctx, -1), (VOCABULARY,)).copy()


def main(version: str, backend: str, path: str) -> None:
    if llama_cpp.__version__ != version:
        sys.exit(f"This is version {llama_cpp.__version__}.")
    write_model(path)
    model = llama_cpp.Llama(path, n_gpu_layers=-1, n_ctx=256, n_threads=1, n_threads_batch=1)
    if backend not in ("", "CPU") and not llama_cpp.llama_supports_gpu_offload():
        sys.exit(f"{backend} finds no GPU.")
    # A batch and a single token go through different kernels, which have to agree.
    at_once = last_logits(model, range(PROMPT))
    in_two = last_logits(model, range(PROMPT - 1), range(PROMPT - 1, PROMPT))
    if not np.corrcoef(at_once, in_two)[0, 1] > 0.99:
        sys.exit("Its logits are wrong.")


if __name__ == "__main__":
    main(*sys.argv[1:])
