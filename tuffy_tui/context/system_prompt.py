"""The text that starts every request."""

import platform
from typing import NamedTuple


class Briefing(NamedTuple):
    """`persona` takes the place of the usual opening. `instructions` are the workspace's, and come last."""

    model: str
    folder: str
    persona: str = ""
    instructions: str = ""


def system_prompt(briefing: Briefing, day: str, *, has_tools: bool) -> str:
    system = {"Darwin": "macOS"}.get(platform.system(), platform.system())
    reach = "Use a tool when the task needs one." if has_tools else "You cannot open files, run commands or browse."
    usual = (
        f"You are Tuffy, a helpful assistant in a terminal app, running on the model {briefing.model}. "
        f"You can answer, explain, write and code, in Markdown. {reach} "
    )
    opening = f"{briefing.persona}\n\n" if briefing.persona else usual
    facts = f"The user is on {system}, in the folder {briefing.folder}. Today is {day}."
    return f"{opening}{facts}\n\n{briefing.instructions}".strip()
