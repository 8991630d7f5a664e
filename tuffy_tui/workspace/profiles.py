"""agents/: profiles, as ID.md or as ID/agent.md with a config.json."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

from tuffy_tui.config.presets import Limits
from tuffy_tui.config.settings import SAMPLING_RULES
from tuffy_tui.core.messages import Sampling
from tuffy_tui.core.tool_table import BUILT_IN
from tuffy_tui.text.formatting import one_line
from tuffy_tui.workspace.files import MAX_ENTRIES, FileError, Reader, find
from tuffy_tui.workspace.presets import KEY_ALIASES, gate_preset, make_preset
from tuffy_tui.workspace.syntax import Fields, normal_key, parse_front_matter, parse_json
from tuffy_tui.workspace.types import Profile

_TOOL_ALIASES = {other: name for name, row in BUILT_IN.items() for other in (normal_key(name), *row.also.split())}
_EVERY_TOOL = (*BUILT_IN, "*__*")


def read_profiles(folder: Path | None, limits: Limits, reader: Reader) -> dict[str, Profile]:
    profiles: dict[str, Profile] = {}
    for entry in reader.entries(folder):
        with reader.reporting(entry):
            if entry.is_dir():
                name, prompt, config = entry.name, find(entry, "agent.md"), find(entry, "config.json")
            elif entry.suffix.lower() == ".md" and entry.stem.lower() != "readme":
                name, prompt, config = re.sub(r"(?i)(\.agent)?\.md$", "", entry.name), entry, None
            else:
                continue
            name = one_line(name, 64)
            if not (prompt or config):
                raise FileError("it has no agent.md.", "Save a profile as agents/ID.md or agents/ID/agent.md.")
            if name.lower() == "main" or name in profiles:
                raise FileError(f"the name {name} is taken.", "Rename it.")
            if profile := _read(name, prompt, config, limits, reader):
                profiles[name] = profile
    return profiles


def _read(name: str, prompt: Path | None, config: Path | None, limits: Limits, reader: Reader) -> Profile | None:
    """Read a profile, or return `None` on any fault, since half of one could allow more tools than were meant."""
    fields, body, earlier = Fields({}, f"the profile {name}"), "", len(reader.problems)
    if prompt:
        with reader.reporting(prompt):
            table, body = parse_front_matter(reader.text(prompt))
            fields.items |= Fields(table, fields.owner).items
    if config:
        with reader.reporting(config):
            fields.items |= Fields(parse_json(reader.text(config)), "the file").items
    if not reader.problems[earlier:] and (last := config or prompt):
        with reader.reporting(last):
            if not (body or fields.items):
                raise FileError("it is empty.", "Write the profile's prompt in it.")
            description = one_line(fields.text("description"), 1024)
            profile = Profile(name, description, body, tools=_tools(fields), is_enabled=fields.is_enabled)
            return _with_model(profile, fields, limits, reader)
    return None


def _with_model(profile: Profile, fields: Fields, limits: Limits, reader: Reader) -> Profile:
    if isinstance(nested := fields.get("modelConfig", "model"), dict):
        fields = Fields(nested, fields.owner)
    given = {KEY_ALIASES[short] for short in fields.items if short in KEY_ALIASES}
    if given & {"provider", "service", "base_url", "api_key_env", "api_key"}:
        settings = Fields(dict(item for short, item in fields.items.items() if short in KEY_ALIASES), fields.owner)
        preset = make_preset(f"{profile.id}-profile", settings, limits)
        gate_preset(f"Profile {profile.id}", preset, reader)
        return profile._replace(model=preset.name, preset=preset)
    profile = profile._replace(sampling=_sampling(fields))
    model = fields.text("model", "modelId", "modelName")
    if model.lower() in ("", "inherit"):
        return profile
    reader.gate(f"Profile {profile.id}: the model {model}")
    return profile._replace(model=model)


def _sampling(fields: Fields) -> Sampling:
    values = {name: value for name in SAMPLING_RULES if (value := fields.get(name)) is not None}
    for name, value in values.items():
        if not SAMPLING_RULES[name].accepts(value):
            raise FileError(f"{name} has a value that it cannot take.", f"It must be {SAMPLING_RULES[name].wanted}.")
    return Sampling(**values)


def _tools(fields: Fields) -> tuple[str, ...] | None:
    allowed, denied = _names(fields, "tools", "allowedTools"), _names(fields, "disallowedTools") or []
    if isinstance(switches := fields.get("tools"), dict):
        denied += [_canonical_name(str(name)) for name, is_on in switches.items() if is_on is not True]
        # OpenCode's map changes only the tools that it names, unless it starts from none.
        if "*" in denied:
            denied.remove("*")
            allowed = [_canonical_name(str(name)) for name, is_on in switches.items() if is_on is True]
    if allowed is None and not denied:
        return None
    if len(allowed or ()) + len(denied) > MAX_ENTRIES:
        raise FileError(f"it names more than {MAX_ENTRIES} tools.", "Use globs, such as docs__*.")
    if "run_shell" in denied:
        denied.append("run_python")  # It can run any command too.
    names = _EVERY_TOOL if allowed is None or (denied and "*" in allowed) else allowed
    kept = (name for name in names if not any(fnmatchcase(name, no) or fnmatchcase(no, name) for no in denied))
    return tuple(dict.fromkeys(kept))


def _names(fields: Fields, *keys: str) -> list[str] | None:
    value = fields.get(*keys)
    if value is None or (isinstance(value, dict) and value is fields.get("tools")):
        return None
    written = " ".join(fields.texts(*keys)) if isinstance(value, list) else fields.text(*keys)
    # What follows a name in brackets, as in Bash(git:*), is a permission, which a profile cannot give.
    words = re.findall(r"[^\s,;\"'\[\]]+", re.sub(r"\([^()]*\)", "", written))
    named = (word for word in words if word.lower() not in ("none", "false"))
    return ["*" if word.lower() in ("all", "true") else _canonical_name(word) for word in named]


def _canonical_name(name: str) -> str:
    if name.startswith("mcp__"):
        rest = name.removeprefix("mcp__")
        return rest if "__" in rest else f"{rest}__*"
    return _TOOL_ALIASES.get(normal_key(name), name)
