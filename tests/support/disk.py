"""GGUF files with a header and no weights, laid out as other programs keep them."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import gguf

from tests.support.models import CHATML
from tuffy_tui.config.settings import load_settings
from tuffy_tui.core.paths import Paths
from tuffy_tui.models.library import Library

WITH_TOOLS = "{% if tools %}{{ tools | tojson }}{% endif %}" + CHATML
_SHAPE = {"block_count": 4, "context_length": 32_768, "embedding_length": 2048, "attention.head_count": 16}


def header_file(path, architecture="llama", template=CHATML, size=0, **keys):
    """Up to `size` it is a hole, which takes no disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_file_type(15)
    for key, value in (keys if architecture == "clip" else _SHAPE | keys).items():
        writer.add_uint32(f"{architecture}.{key}", value)
    if template:
        writer.add_chat_template(template)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    if size:
        os.truncate(path, size)
    return path


def projector_file(path, width=2048):
    return header_file(path, "clip", None, **{"vision.projection_dim": width})


def in_lm_studio(name):
    return Path.home() / ".lmstudio" / "models" / "someone" / f"{name.partition('-')[0]}-GGUF" / f"{name}.gguf"


def copy_to(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(source, target))


def put_in_hub_cache(file, repo, revision="a" * 40):
    folder = Path.home() / ".cache" / "huggingface" / "hub" / f"models--{repo.replace('/', '--')}"
    blob = folder / "blobs" / hashlib.sha256(file.read_bytes()).hexdigest()
    (link := folder / "snapshots" / revision / file.name).parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(blob if blob.exists() else copy_to(file, blob))
    return link


def put_in_ollama(name, **layers):
    top, listed = Path(os.environ["OLLAMA_MODELS"]), []
    for kind, file in layers.items():
        digest = hashlib.sha256(file.read_bytes()).hexdigest()
        copy_to(file, top / "blobs" / f"sha256-{digest}")
        listed.append({"mediaType": f"application/vnd.ollama.image.{kind}", "digest": f"sha256:{digest}"})
    manifest = top.joinpath("manifests", "registry.ollama.ai", "library", *name.split(":"))
    manifest.parent.mkdir(parents=True, exist_ok=True)
    manifest.write_text(json.dumps({"layers": listed}))
    return manifest


def library():
    paths = Paths.for_user()
    return Library(paths, load_settings(paths.settings))


def searched():
    """Every model, by its id."""
    (models := library()).search()
    at_hand = models.listings()
    return {each.id: each for each in at_hand + models.found(at_hand)}
