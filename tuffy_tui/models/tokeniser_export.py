"""Writes a transformers tokeniser and chat template as GGUF metadata."""

import json
import re
from pathlib import Path
from typing import Any

import gguf

from tuffy_tui.core.errors import ModelFileError
from tuffy_tui.models.source_folder import FIND_A_GGUF, read_json
from tuffy_tui.text.encoding import decode_file

_BYTE_TOKEN = re.compile("<0x[0-9A-F]{2}>")
_NEVER_MERGED = -1e9


def write_tokeniser(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    tokeniser, options = read_json(folder / "tokenizer.json"), read_json(folder / "tokenizer_config.json")
    model, added = tokeniser["model"], tokeniser.get("added_tokens") or []
    if model.get("type", "BPE") != "BPE":
        raise ModelFileError(f"A {model['type']} tokeniser cannot be converted.", FIND_A_GGUF)
    ids = model["vocab"] | {token["content"]: token["id"] for token in added}
    spellings = {number: spelling for spelling, number in ids.items()}
    tokens = [spellings.get(number, f"[PAD{number}]") for number in range(config["vocab_size"])]
    kinds = dict.fromkeys(spellings, gguf.TokenType.NORMAL)
    merges = [merge.split(" ") if isinstance(merge, str) else merge for merge in model["merges"]]
    if model.get("byte_fallback"):
        # SentencePiece merges the pair whose result scores highest, so an earlier merge gets a higher score.
        scores = {"".join(merge): -float(rank) for rank, merge in reversed(list(enumerate(merges)))}
        kinds |= {number: gguf.TokenType.BYTE for number, text in spellings.items() if _BYTE_TOKEN.fullmatch(text)}
        writer.add_tokenizer_model("llama")
        writer.add_token_scores([scores.get(token, _NEVER_MERGED) for token in tokens])
    else:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(_splitting_rule(tokeniser.get("pre_tokenizer") or {}))
        writer.add_token_merges([" ".join(merge) for merge in merges])
    for token in added:
        kinds[token["id"]] = gguf.TokenType.CONTROL if token.get("special") else gguf.TokenType.USER_DEFINED
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.get(number, gguf.TokenType.UNUSED) for number in range(len(tokens))])

    bos, eos = _spelling(options.get("bos_token")), _spelling(options.get("eos_token"))
    if bos in ids:
        writer.add_bos_token_id(ids[bos])
    writer.add_eos_token_id(ids[eos])
    prepends_bos = bos in ids and json.dumps(bos) in json.dumps(tokeniser.get("post_processor"))
    writer.add_add_bos_token(bool(options.get("add_bos_token", prepends_bos)))
    if template := _chat_template(folder, options):
        writer.add_chat_template(template)


def _spelling(token: Any) -> Any:
    return token.get("content") if isinstance(token, dict) else token


def _splitting_rule(pre_tokeniser: dict[str, Any]) -> str:
    """llama.cpp's name for how text is split before merging. A wrong one would quietly make the model worse."""
    steps = pre_tokeniser.get("pretokenizers", [pre_tokeniser])
    match [step.get("type") for step in steps]:
        case ["ByteLevel"]:
            return "gpt-2"
        case ["Digits", "ByteLevel"] if steps[0].get("individual_digits"):
            return "smollm"
        case ["Split", "ByteLevel"] if r"\p{L}+|\p{N}{1,3}|" in steps[0]["pattern"].get("Regex", ""):
            return "llama-bpe"
    raise ModelFileError("This model's tokeniser splits text in a way that Tuffy cannot convert.", FIND_A_GGUF)


def _chat_template(folder: Path, options: dict[str, Any]) -> str | None:
    if (file := folder / "chat_template.jinja").exists():
        return decode_file(file.read_bytes())
    template = options.get("chat_template")
    if isinstance(template, list):
        return next((named["template"] for named in template if named["name"] == "default"), None)
    return template
