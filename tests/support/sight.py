"""Models that see: SmolVLM, converted here, and tiny projectors with random weights. And pictures to show them."""

import asyncio
import base64
import io
import json
import shutil

import gguf
import numpy as np
from filelock import FileLock
from PIL import Image as pillow
from PIL import ImageDraw

from tests.support.models import KEPT_IN, WIDTH
from tuffy_tui.core.messages import Image
from tuffy_tui.core.paths import Paths
from tuffy_tui.engine.child import native
from tuffy_tui.models.convert import read_index, write_llama
from tuffy_tui.models.install import Installer

SEEING = "HuggingFaceTB/SmolVLM-256M-Instruct"
_SOURCES = ("config.json", "preprocessor_config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
# For each architecture of `tiny_model`. The second's cells see each other, and the third's lie on a grid.
PROJECTORS = {"llama": "idefics3", "lfm2": "idefics3", "gemma3": "gemma3"} | dict.fromkeys(
    ("qwen2vl", "qwen35"), "qwen2vl_merger"
)
_TINY = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "patch_size": 4}


def drawn(shape="circle", colour="red", size=(256, 256)):
    picture, (width, height) = pillow.new("RGB", size, "white"), size
    draw = getattr(ImageDraw.Draw(picture), {"circle": "ellipse", "square": "rectangle"}[shape])
    draw((width // 5, height // 5, width * 4 // 5, height * 4 // 5), fill=colour)
    return as_image(picture)


def as_image(picture, kind="PNG"):
    picture.save(file := io.BytesIO(), kind)
    return Image(f"image/{kind.lower()}", base64.b64encode(file.getvalue()).decode())


def seeing_model():
    """The model's file, with its projector beside it. Raises a DownloadError if the hub does not serve it."""
    KEPT_IN.mkdir(parents=True, exist_ok=True)
    name, shelf = SEEING.split("/")[1], KEPT_IN / "seeing"
    model, source = shelf / f"{name}-Q8_0.gguf", shelf / "source"
    with FileLock(KEPT_IN / "fetching.lock"):
        if not model.exists():
            shelf.mkdir(exist_ok=True)
            installer = Installer(Paths(KEPT_IN, KEPT_IN, KEPT_IN), lambda _: None)
            asyncio.run(installer.pull_as_is(SEEING, _SOURCES, name, source))
            convert_idefics3(source, source / "whole.gguf", shelf / f"mmproj-{name}-F16.gguf", name)
            native.quantise(str(source / "whole.gguf"), str(source / "small.gguf"), "Q8_0")
            (source / "small.gguf").replace(model)
            shutil.rmtree(source)
    return model


def convert_idefics3(folder, model, projector, name):
    """A picture becomes one tile and an overview. The makers' setting, four by four tiles, is eight times slower."""
    config, preprocessor = (json.loads((folder / file).read_bytes()) for file in _SOURCES[:2])
    stored = read_index(folder / "model.safetensors")
    of_sight = {key for key in stored if key.startswith(("model.vision_model.", "model.connector."))}
    text = {key.replace("text_model.", ""): tensor for key, tensor in stored.items() if key not in of_sight}
    write_llama(folder, config["text_config"], text, model, name, lambda *_: None)

    shape, names = config["vision_config"], gguf.get_tensor_name_map(gguf.MODEL_ARCH.MMPROJ, 128)
    writer = _projector_writer(projector, "idefics3", shape, config["text_config"]["hidden_size"], preprocessor)
    writer.add_vision_projector_scale_factor(config["scale_factor"])
    writer.add_vision_preproc_image_size(shape["image_size"])
    for key in sorted(of_sight):
        values = stored[key].load()
        ours = names.get_name(key, try_suffixes=(".weight", ".bias"))
        writer.add_tensor(ours, values.astype(np.float16 if values.ndim == 2 and "embd" not in ours else np.float32))
    _finish(writer)


def tiny_projector(path, architecture="llama", width=WIDTH):
    """For `tiny_model`. A tile has 64 cells, or on a grid one for each 8 by 8 pixels."""
    kind, inner, wide, patch = (
        PROJECTORS[architecture],
        _TINY["hidden_size"],
        _TINY["intermediate_size"],
        _TINY["patch_size"],
    )
    shape = _TINY | {"image_size": 64, "layer_norm_eps": 1e-6}
    writer = _projector_writer(path, kind, shape, width, {"image_mean": [0.5] * 3, "image_std": [0.5] * 3})
    writer.add_vision_projector_scale_factor(2)
    writer.add_vision_preproc_image_size(64)
    shapes = {"v.patch_embd.weight": (inner, 3, patch, patch)}
    if kind == "qwen2vl_merger":
        shapes |= {"v.patch_embd.weight.1": (inner, 3, patch, patch), "mm.0.weight": (wide, 4 * inner)}
        shapes |= {"mm.0.bias": (wide,), "mm.2.weight": (width, wide), "mm.2.bias": (width,)}
    elif kind == "gemma3":
        shapes |= {"mm.input_projection.weight": (inner, width), "mm.soft_emb_norm.weight": (inner,)}
    else:
        shapes |= {"mm.model.fc.weight": (width, 4 * inner)}
    if kind != "qwen2vl_merger":
        shapes["v.position_embd.weight"] = (256, inner)
    layer = dict.fromkeys(("attn_q", "attn_k", "attn_v", "attn_out"), (inner, inner))
    layer |= {"ffn_up": (wide, inner), "ffn_down": (inner, wide), "ln1": (inner,), "ln2": (inner,)}
    for number in range(_TINY["num_hidden_layers"]):
        shapes |= {f"v.blk.{number}.{name}.weight": each for name, each in layer.items()}
        shapes |= {f"v.blk.{number}.{name}.bias": each[:1] for name, each in layer.items()}
    random = np.random.default_rng(1)
    for name, each in shapes.items():
        is_norm = name.endswith(("ln1.weight", "ln2.weight", "norm.weight"))
        writer.add_tensor(name, (np.ones(each) if is_norm else random.normal(0, 0.1, each)).astype(np.float32))
    _finish(writer)
    return path


def _projector_writer(path, kind, shape, width, preprocessor):
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_type("mmproj")
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type(kind)
    writer.add_vision_projection_dim(width)
    writer.add_vision_image_size(shape["image_size"])
    writer.add_vision_patch_size(shape["patch_size"])
    writer.add_vision_embedding_length(shape["hidden_size"])
    writer.add_vision_feed_forward_length(shape["intermediate_size"])
    writer.add_vision_block_count(shape["num_hidden_layers"])
    writer.add_vision_head_count(shape["num_attention_heads"])
    writer.add_vision_attention_layernorm_eps(shape["layer_norm_eps"])
    writer.add_vision_image_mean(preprocessor["image_mean"])
    writer.add_vision_image_std(preprocessor["image_std"])
    writer.add_vision_use_gelu(True)
    return writer


def _finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
