"""Everything that Tuffy itself says to a model."""

from collections.abc import Sequence
from datetime import date
from itertools import takewhile

from tuffy_tui.context.conversation import in_context, latest_setup
from tuffy_tui.context.system_prompt import Briefing, system_prompt
from tuffy_tui.core.entries import Entry, Note, Prompt, Setup, Switch
from tuffy_tui.core.messages import ToolSpec


def summary_instruction(words: int) -> str:
    # Worded for small models. Asked about "this chat" or for "instructions", they recite the system prompt.
    return (
        "Summarise what I told you and asked you in each of my messages, and your answers, in one paragraph of at "
        f"most {words} words. Include every name, number and personal detail or wish that I mentioned, also in an "
        'earlier summary. Write only the summary, starting with "You said".'
    )


def entries_for_prompt(
    entries: Sequence[Entry], text: str, briefing: Briefing, today: date, tools: tuple[ToolSpec, ...] = ()
) -> list[Setup | Prompt]:
    """What a new message adds to the history. Whatever has changed rides in it, and leaves the prefix alone."""
    day, setup = today.isoformat(), latest_setup(entries)
    added: list[Setup | Prompt] = []

    def setup_on(day: str) -> Setup:
        return Setup(system_prompt(briefing, day, has_tools=bool(tools)), day, tools)

    if setup is None or setup != setup_on(setup.date):
        setup = setup_on(day)
        added.append(setup)
    date_note = Note("date", f"[Today is {day}.]")
    prompts = [entry.body for entry in in_context(entries)[1] if isinstance(entry.body, Prompt)]
    knows_the_date = setup.date == day or any(date_note in prompt.notes for prompt in prompts)
    since_last_prompt = takewhile(lambda entry: not isinstance(entry.body, Prompt), reversed(entries))
    has_switched = any(isinstance(entry.body, Switch) for entry in since_last_prompt)
    model = briefing.model
    switched = f"[The user switched the model to you, {model}. Do not answer earlier messages again, only this one.]"
    notes = [Note("switch", switched)] * has_switched + [date_note] * (not knows_the_date)
    return [*added, Prompt(text, tuple(notes))]
