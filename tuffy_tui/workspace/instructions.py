"""What a workspace adds to the system prompt, within a share of the window."""

from collections.abc import Sequence

from tuffy_tui.text.formatting import counted, one_line
from tuffy_tui.workspace.types import Skill, Workspace

_BYTES_PER_TOKEN = 3.6
_CUT = "\n[The rest of this file is left out for lack of room.]"
_LEAST_WORTH_KEEPING = 80
_MOST_INDEX_BYTES = 8000
_INDEX_TITLE = "Skills. When one fits the task, first read it with read_skill:"


def instructions_for(
    workspace: Workspace, window: int, of_servers: Sequence[tuple[str, str]] = (), *, has_skill_tool: bool
) -> tuple[str, list[str]]:
    """The text to add to the system prompt, and notices for the user about what had to be cut."""
    room = int(window * _BYTES_PER_TOKEN / 8)
    # They come first, and so are the first to be cut.
    from_servers = [(f"the MCP server {name}, about its tools", text) for name, text in of_servers]
    parts, notes = _files((*from_servers, *workspace.instructions), room)
    if has_skill_tool and workspace.skills:
        skills = sorted(workspace.skills.values())
        lines = _index(skills, min(room // 2, _MOST_INDEX_BYTES))
        if left := len(skills) - len(lines):
            lines.append(f'- and {left} more: the name "list" gives them all')
            notes.append(f"The model's index of skills leaves out {counted(left, 'skill')}, for lack of room.")
        parts.append("\n".join((_INDEX_TITLE, *lines)))
    return "\n\n".join(parts), notes


def _files(instructions: tuple[tuple[str, str], ...], room: int) -> tuple[list[str], list[str]]:
    parts: list[str] = []
    notes: list[str] = []
    for name, text in reversed(instructions):
        title = f"Instructions from {name}:\n"
        spare = room - _size(title)
        if _size(text) > spare:
            if spare - len(_CUT) < _LEAST_WORTH_KEEPING:
                notes.append(f"{name} is left out: instructions get an eighth of the model's window.")
                continue
            kept = _start_of(text, spare - len(_CUT))
            share = f"{len(kept):,} of its {len(text):,} characters"
            notes.append(f"{name} is cut to {share}: instructions get an eighth of the model's window.")
            text = kept + _CUT
        parts.append(title + text)
        room = spare - _size(text) - 2
    return parts[::-1], notes[::-1]


def _index(skills: list[Skill], room: int) -> list[str]:
    """A line for each skill. Descriptions are shortened before any skill is left out."""
    for limit in (1024, 300, 150, 70):
        lines = [f"- {skill.name}: {one_line(skill.description, limit)}" for skill in skills]
        if _size("\n".join(lines)) <= room:
            return lines
    return lines[: "\n".join(lines).encode(errors="replace")[:room].count(b"\n")]


def _start_of(text: str, size: int) -> str:
    start = text.encode(errors="replace")[:size].decode(errors="ignore")
    whole_lines = start.rpartition("\n")[0]
    return whole_lines if len(whole_lines) > len(start) // 2 else start


def _size(text: str) -> int:
    """The size in bytes, which tracks tokens across scripts better than characters do."""
    return len(text.encode(errors="replace"))
