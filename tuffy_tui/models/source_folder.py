"""Reads the JSON files of a model in the transformers layout."""

import json
from pathlib import Path
from typing import Any

from tuffy_tui.core.errors import ModelFileError
from tuffy_tui.text.encoding import decode_file

FIND_A_GGUF = "Look for a GGUF build of this model, and add that with: tuffy models import FILE"


def read_json(path: Path) -> dict[str, Any]:
    remedy = "A model's folder holds config.json, tokenizer.json, tokenizer_config.json and its safetensors files."
    try:
        document = json.loads(decode_file(path.read_bytes()))
    except OSError as error:
        raise ModelFileError(f"{path.name} in {path.parent.name} cannot be read: {error.strerror}.", remedy) from error
    except ValueError as error:
        raise ModelFileError(f"{path.name} is not valid JSON: {error}.", "Download it again.") from error
    if not isinstance(document, dict):
        raise ModelFileError(f"{path.name} does not hold a JSON object.", "Download it again.")
    return document


def read_config(folder: Path) -> dict[str, Any]:
    """Read config.json, and raise unless the model can be converted."""
    config = read_json(folder / "config.json")
    if (kind := config.get("model_type", "unknown")) not in ("llama", "smollm3"):
        cause = f"Tuffy converts only the Llama and SmolLM3 architectures, and this model's is {kind}."
        raise ModelFileError(cause, FIND_A_GGUF)
    # llama.cpp does not read this list: it leaves the rotary embedding out of every fourth layer.
    if any(bool(has_rope) != (layer % 4 != 3) for layer, has_rope in enumerate(config.get("no_rope_layers") or ())):
        raise ModelFileError("llama.cpp cannot run this model's pattern of no_rope_layers.", FIND_A_GGUF)
    return config
