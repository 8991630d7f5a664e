"""Everything that Tuffy itself says to a model."""

from collections.abc import Sequence
from datetime import date
from itertools import takewhile

from tuffy_tui.context.history import in_context, latest
from tuffy_tui.context.system_prompt import Briefing, situation, system_prompt
from tuffy_tui.core.entries import Entry, Note, Prompt, Reply, Setup, Switch
from tuffy_tui.core.messages import ToolResult, ToolSpec
from tuffy_tui.core.text import one_line

JUDGE = "You check whether a worker has met a goal. You are strict and brief."
VERDICT_GRAMMAR = r'root ::= ("Yes" | "No") [.,] " " [^\n.]{8,240} "."'
TITLE_INSTRUCTION = "What is our chat about? Answer with only a title of two to six words."
# Asked about "our chat", a small model answers "Chat about chat", and left to start its answer, it calls a tool.
TITLE_OF_A_TEXT = "Write a title of two to six words for this text:\n\n"
TITLE_GRAMMAR = r"""
root ::= "Title: \"" word (" " word){0,7} "\""
word ::= [^\n"*#`:<> ]{1,20}
"""
CONTINUE = "Your answer was cut off. Go on from exactly where it stopped, and repeat nothing."
_MOST_ERRORS_TOLD = 3


def summary_instruction(words: int, focus: str) -> str:
    # Worded for small models. Asked about "this chat" or for "instructions", they recite the system prompt.
    return (
        f"Summarise what I told you and asked you, and what you did, in one paragraph of at most {words} words. Keep "
        "any wish of mine that still holds, every name, number, fact and decision, what is done, and what is still "
        f"under way, also from an earlier summary.{focus and f' Above all, keep: {focus}.'} "
        'Write only the summary, starting with "You said".'
    )


def entries_for_prompt(
    entries: Sequence[Entry], text: str, briefing: Briefing, today: date, tools: tuple[ToolSpec, ...] = ()
) -> list[Setup | Prompt]:
    """What a new message adds to the history. Whatever has changed rides in it, and leaves the prefix alone."""
    day, setup = today.isoformat(), latest(Setup, entries)
    added: list[Setup | Prompt] = []
    joined: list[str] = []

    def setup_on(day: str) -> Setup:
        return Setup(system_prompt(briefing, day, has_tools=bool(tools)), day, tools, situation(briefing, day))

    if setup is None or setup != setup_on(setup.date):
        joined = [tool.name for tool in tools if setup and setup.tools and tool.name not in _names(setup)]
        setup = setup_on(setup.date if setup else day)  # So that a switch back meets its snapshot on any day.
        added.append(setup)
    date_note = Note("date", f"[Today is {day}.]")
    prompts = [entry.body for entry in in_context(entries) if isinstance(entry.body, Prompt)]
    knows_the_date = setup.date == day or any(date_note in prompt.notes for prompt in prompts)
    since_last_prompt = takewhile(lambda entry: not isinstance(entry.body, Prompt), reversed(entries))
    has_switched = any(isinstance(entry.body, Switch) for entry in since_last_prompt)
    model = briefing.model
    switched = f"[The user switched the model to you, {model}. Do not answer earlier messages again, only this one.]"
    notes = [Note("switch", switched)] * has_switched + [date_note] * (not knows_the_date)
    notes += [Note("tools", f"[New tools: {', '.join(joined)}.]")] * bool(joined) + _trouble_notes(entries)
    return [*added, Prompt(text, tuple(notes), "continue" * (text == CONTINUE))]


def _names(setup: Setup) -> set[str]:
    return {tool.name for tool in setup.tools}


def _trouble_notes(entries: Sequence[Entry]) -> list[Note]:
    """If the last turn broke off among its calls: why, and which of them went wrong."""
    last_turn = takewhile(lambda body: not isinstance(body, Prompt), (entry.body for entry in reversed(entries)))
    bodies = [body for body in last_turn if isinstance(body, Reply | ToolResult)]
    end = bodies[0] if bodies and isinstance(bodies[0], Reply) and not bodies[0].calls else None
    if not any(isinstance(body, ToolResult) or body.calls for body in bodies) or (end and end.outcome == "completed"):
        return []
    why = "the app was closed"
    if end:
        why = {"interrupted": "the user stopped it", "failed": "a request failed"}.get(end.outcome, end.problem)
    errors = [body for body in bodies if isinstance(body, ToolResult) and body.error][:_MOST_ERRORS_TOLD]
    told = dict.fromkeys(f" {each.name}: {each.outcome or one_line(each.text, 80)}" for each in reversed(errors))
    return [Note("trouble", f"[Your last turn did not finish: {why.rstrip('.')}.{''.join(told)}]")]


def goal_note(criteria: str, text: str) -> Note:
    goal = "this is true" if criteria == text else f"this is true: {criteria}"
    return Note("goal", f"[Work until {goal}. Then say what you did, and what shows that it is so.]")


def nudge_towards(criteria: str, reason: str) -> str:
    return f"The goal is not met yet: {reason}\nKeep working on it. The goal: {criteria}"


def verdict_request(criteria: str, reply: str, window: int) -> str:
    """A long reply loses its middle, so that the request fits."""
    reply = reply.strip() or "(It only ran tools, and wrote no reply.)"
    if len(reply) > window:
        reply = f"{reply[: window // 2]}\n[…]\n{reply[-window // 2 :]}"
    return (
        f"The goal:\n{criteria}\n\nThe worker's latest reply:\n{reply}"
        "\n\nDoes that reply show that the goal is met? Answer yes or no, then give the reason in one sentence."
    )
