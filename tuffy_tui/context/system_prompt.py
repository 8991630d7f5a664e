"""The text that starts every request."""

import platform
from typing import NamedTuple


class SystemPromptParts(NamedTuple):
    """`persona` takes the place of the usual opening. `instructions` are the workspace's.

    `project` is the overview of the folder, or `None` for a model that may not list files.
    """

    model: str
    folder: str
    persona: str = ""
    instructions: str = ""
    project: str | None = None


def system_prompt(briefing: SystemPromptParts, day: str, *, has_tools: bool) -> str:
    reach = "Use a tool when the task needs one." if has_tools else "You cannot open files, run commands or browse."
    usual = (
        f"You are Tuffy, a helpful assistant in a terminal app, running on the model {briefing.model}. "
        f"You can answer, explain, write and code, in Markdown. {reach}"
    )
    return "\n\n".join(filter(None, (briefing.persona or usual, briefing.instructions, situation(briefing, day))))


def situation(briefing: SystemPromptParts, day: str) -> str:
    """It comes last, since all before it is the same for a chat in another folder or on another day."""
    system = {"Darwin": "macOS"}.get(platform.system(), platform.system())
    place = f"This chat is on {system}, in the folder {briefing.folder}. Today is {day}."
    return "\n".join(filter(None, (place, briefing.project)))
