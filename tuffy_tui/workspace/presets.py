"""models.json: presets, and which of them is the default."""

import re
from pathlib import Path
from typing import Any

from tuffy_tui.config.known_services import SERVICES
from tuffy_tui.config.presets import PROVIDERS, Limits, Preset
from tuffy_tui.config.settings import LIMIT_RULES, PRESET_RULES, PRICE_RULES, SAMPLING_RULES, preset_from, suggestion
from tuffy_tui.core.errors import UsageError
from tuffy_tui.models.endpoint import endpoint_of
from tuffy_tui.workspace.files import FileError, Reader
from tuffy_tui.workspace.syntax import Fields, Table, named_entries, normal_key, parse_json

_RULES = PRESET_RULES | SAMPLING_RULES | LIMIT_RULES | PRICE_RULES
KEY_ALIASES = {normal_key(key): key for key in (*_RULES, "api_key")} | {
    **dict.fromkeys(("url", "endpoint", "apibase", "apiurl"), "base_url"),
    **dict.fromkeys(("contextwindow", "contextlength", "contextsize"), "context"),
    **dict.fromkeys(("envkey", "keyenv", "apikeyenvvar"), "api_key_env"),
    **dict.fromkeys(("modelid", "modelname"), "model"),
    **dict.fromkeys(("key", "token"), "api_key"),
    "maxoutputtokens": "max_tokens",
}
_LABELS = ("id", "name", "title", "label", "displayname", "description", "default", "enabled", "disabled")
_DEFAULT_KEYS = ("default", "defaultmodel", "defaultpreset")
_PROVIDER_ALIASES = {"openai-compatible": "openai-chat", "google": "gemini"}
_VARIABLE = re.compile(r"\$(\w+)|\$?\{(?:env:)?(\w+)\}")


def read_presets(path: Path | None, limits: Limits, reader: Reader) -> tuple[dict[str, Preset], str | None]:
    presets: dict[str, Preset] = {}
    if path is None:
        return presets, None
    default, entries = "", []
    with reader.reporting(path):
        document = parse_json(reader.text(path))
        top = Fields({"models": document} if isinstance(document, list) else document, "the file")
        bare = {key: value for short, (key, value) in top.items.items() if short not in (*_DEFAULT_KEYS, "version")}
        group = top.get("models", "presets")
        entries = named_entries(bare if group is None else group, "preset")
        default = top.text(*_DEFAULT_KEYS)
    for name, entry in entries:
        with reader.reporting(path, name):
            fields = Fields({"model": entry} if isinstance(entry, str) else entry, f"the preset {name}")
            if fields.is_enabled:
                presets[name] = make_preset(name, fields, limits)
                default = default or (name if fields.get("default") is True else "")
    for preset in presets.values():
        gate_preset(f"Model {preset.name}", preset, reader)
    if not default or (default in dict(entries) and default not in presets):
        return presets, None
    reader.gate(f"Default model: {default}")
    return presets, default


def make_preset(name: str, fields: Fields, limits: Limits) -> Preset:
    """Build a preset. Any fault rejects all of it, since half of one could send a chat to the wrong server."""
    values = _normalised(fields)
    values.setdefault("model", fields.text("id"))
    if not (name and values["model"]):
        raise FileError(f"{fields.owner} names no model.", 'Add "model": "NAME".')
    for key, value in values.items():
        if not _RULES[key].accepts(value):
            cause = f"{key} in {fields.owner} has a value that it cannot take."
            written = next((pair[0] for short, pair in fields.items.items() if KEY_ALIASES.get(short) == key), "")
            raise FileError(cause, f"It must be {_RULES[key].wanted}.", near=written)
    if not (preset := preset_from(name, values, limits)):
        raise FileError(f"{fields.owner} has half a price.", "Give input_price and output_price.")
    return preset


def gate_preset(title: str, preset: Preset, reader: Reader) -> None:
    """Record where the preset sends a chat and which key it uses, for the user to see before trusting it."""
    where = "on this computer"
    if preset.provider != "local":
        try:
            endpoint = endpoint_of(preset)
            address, keys = preset.base_url or endpoint.bases[0], endpoint.key_names
        except UsageError:
            address, keys = preset.base_url or preset.provider, (preset.api_key_env,) if preset.api_key_env else ()
        where = f"at {address}" + (f", with the key in {' or '.join(keys)}" if keys else "")
    risk = (title, preset.provider, preset.service, preset.base_url, preset.api_key_env, preset.chain)
    # A gateway, or Ollama, decides by the model's name where a chat goes.
    routed = "" if preset.provider == "local" else preset.model
    reader.gate(f"{title}: {preset.model} {where}", *risk, routed)


def _normalised(fields: Fields) -> Table:
    """The values under the names that config.toml has for them."""
    values: dict[str, Any] = {}
    for short, (written, value) in fields.items.items():
        if short in KEY_ALIASES:
            values[KEY_ALIASES[short]] = value.strip() if isinstance(value, str) else value
        elif short not in _LABELS:
            remedy = suggestion(written, list(_RULES)) or f"The settings are {', '.join(_RULES)}."
            raise FileError(f"{written} is not a setting of {fields.owner}.", remedy, near=written)
    if key := values.pop("api_key", None):
        if not (variable := _VARIABLE.fullmatch(str(key))):
            remedy = 'Put the key in an environment variable, and name that: "api_key_env": "WORK_KEY".'
            raise FileError(f"{fields.owner} holds a key, in a file that is often shared.", remedy, near="apiKey")
        values.setdefault("api_key_env", variable[1] or variable[2])
    if isinstance(provider := values.get("provider"), str):
        provider = values["provider"] = _PROVIDER_ALIASES.get(provider.lower(), provider.lower())
        if provider in SERVICES and provider not in PROVIDERS:
            del values["provider"]
            # With an address, "openai" means the protocol that most servers copy.
            if provider != "openai" or "base_url" not in values:
                values.setdefault("service", provider)
    return values
