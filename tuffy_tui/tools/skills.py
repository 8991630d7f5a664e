"""The `read_skill` tool, which loads a skill's instructions and files on demand."""

import asyncio
import os
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from tuffy_tui.config.settings import suggestion
from tuffy_tui.core.tool_table import SPECS
from tuffy_tui.text.formatting import counted
from tuffy_tui.tools.base import Arguments, Output, Tool, ToolContext, ToolError
from tuffy_tui.workspace.files import FileError, find, read_text, real
from tuffy_tui.workspace.skills import SKILL_FILE
from tuffy_tui.workspace.syntax import split_front_matter
from tuffy_tui.workspace.types import Skill

_MOST_FILES = 50


def skill_tool(skills: Mapping[str, Skill]) -> Tool:
    async def run(arguments: Arguments, job: ToolContext) -> Output:
        name = arguments["name"].strip()
        skill = skills.get(name) or next((each for each in skills.values() if each.name.lower() == name.lower()), None)
        if skill is None:
            known = f"The skills are {', '.join(sorted(skills))}."[: job.room - 200]
            if name == "list":
                return Output(known, outcome=counted(len(skills), "skill"))
            raise ToolError("There is no such skill.", f"{suggestion(name, list(skills))} {known}".strip(), "not_found")
        return await asyncio.to_thread(_read, skill, (arguments.get("file") or "").strip(), job.room)

    return Tool(SPECS["read_skill"], run)


def _read(skill: Skill, file: str, room: int) -> Output:
    """Read one of the skill's files. `FILE#2` means the second part of one that is too long for a single result."""
    paged = re.fullmatch(r"(.*)#([1-9]\d{0,5})", file)
    file, part = (paged[1], int(paged[2])) if paged else (file, 1)
    file = file or SKILL_FILE
    try:
        text = _body(skill) if file.lower() == SKILL_FILE.lower() else read_text(_inside(skill, file))
    except (OSError, ValueError, FileError) as error:
        why = error.cause if isinstance(error, FileError) else "it is missing or unreadable."
        raise ToolError(f"{file} cannot be read: {why}", _listing(skill), "not_found") from None
    more = f'\n[Cut. For the next part, call read_skill again with file "{file}#{part + 1}".]'
    size = room if len(text) <= room else max(room - len(file) - 90, 100)
    shown = text[(part - 1) * size : part * size]
    if part > 1 and not shown:
        raise ToolError(f"{file} has no part {part}.", "You have reached its end.", "not_found")
    return Output(shown + (more if part * size < len(text) else ""), outcome=counted(len(shown.splitlines()), "line"))


def _body(skill: Skill) -> str:
    # SKILL.md may itself be a link, which was followed when the skill was loaded.
    body = split_front_matter(read_text(find(skill.folder, SKILL_FILE) or skill.folder / SKILL_FILE))[1]
    return f"{body or skill.description}\n\n{_listing(skill)}".strip()


def _inside(skill: Skill, file: str) -> Path:
    path = real(skill.folder / file.replace("\\", "/"))
    folder = real(skill.folder)
    if not path.is_relative_to(folder) or any(part.startswith(".") for part in path.relative_to(folder).parts):
        raise ToolError(f"{file} is not one of the skill's files.", _listing(skill), "denied")
    return path


def _listing(skill: Skill) -> str:
    names = list(islice(_other_files(real(skill.folder)), _MOST_FILES + 1))
    listed = ", ".join(names[:_MOST_FILES]) + (", and more" if len(names) > _MOST_FILES else "")
    return f"The skill's other files, in {skill.folder}: {listed}" if names else ""


def _other_files(top: Path) -> Iterator[str]:
    for folder, inner, names in os.walk(top):
        inner[:] = sorted(name for name in inner if not name.startswith(".") and name != "__pycache__")
        for path in sorted(Path(folder, name) for name in names if not name.startswith(".")):
            name = path.relative_to(top).as_posix()
            if name.lower() != SKILL_FILE.lower() and real(path).is_relative_to(top):
                yield name
