"""The instructions and notes that Tuffy writes for a model, apart from the system prompt and the stubs."""

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import takewhile

from tuffy_tui.context.state import in_context, is_answer, latest
from tuffy_tui.context.system_prompt import SystemPromptParts, situation, system_prompt
from tuffy_tui.core.attachments import Attachment, joined, split
from tuffy_tui.core.entries import AutoCall, Body, Entry, Note, Prompt, Reply, Setup, Switch
from tuffy_tui.core.messages import ToolResult, ToolSpec
from tuffy_tui.text.formatting import one_line

JUDGE = "You check whether a worker has met a goal. You are strict and brief."
VERDICT_GRAMMAR = r'root ::= ("Yes" | "No") [.,] " " [^\n.]{8,240} "."'
TITLE_INSTRUCTION = "What is our chat about? Answer with only a title of two to six words."
# Asked about "our chat", a small model answers "Chat about chat", and left to start its answer, it calls a tool.
TITLE_OF_A_TEXT = "Write a title of two to six words for this text:\n\n"
# It limits no length: a model that may not start another word joins it to the last one.
TITLE_GRAMMAR = r"""
root ::= "Title: \"" word (" " word)* "\""
word ::= [^\n"*#`:<> ]+
"""
CONTINUE = "Your answer was cut off. Go on from exactly where it stopped, and repeat nothing."
# In turn, since a small model that is asked the same thing twice writes the same code twice.
ASKS_FOR_CODE = (
    "Say in one sentence what is wrong, then give the whole corrected function in a code block.",
    "Write the whole function from scratch, in a simple way. Reply with only a code block.",
    "Fix the bug. Reply with only the whole corrected function, in a code block.",
)
DIAGNOSIS = "The bug in the function is that"  # Left to start its reply, a small model blames the check.
NUDGE_TO_ACT = "[Tuffy: nothing has been done yet. You have tools that work. Use one now, or give your final answer.]"
NUDGE_TO_EDIT = (
    "[Tuffy: no file has changed yet. Make the change now: call edit_file, or reply with the whole new function or "
    "file in a code block, which is applied for you.]"
)
_MOST_ERRORS_TOLD = 3
_OUTPUT_TOLD, _REASONING_TOLD = 1500, 6000


def summary_instruction(words: int, focus: str) -> str:
    # Worded for small models. Asked about "this chat" or for "instructions", they recite the system prompt.
    return (
        f"Summarise what I told you and asked you, and what you did, in one paragraph of at most {words} words. Keep "
        "any wish of mine that still holds, every name, number, fact and decision, what is done, and what is still "
        f"under way, also from an earlier summary.{focus and f' Above all, keep: {focus}.'} "
        'Write only the summary, starting with "You said".'
    )


def entries_for_prompt(
    entries: Sequence[Entry], text: str, parts: SystemPromptParts, today: date, tools: tuple[ToolSpec, ...]
) -> tuple[list[Setup], Prompt]:
    """The entries for a new message. What has changed goes in its notes, so that the prefix stays cached."""
    day, setup = today.isoformat(), latest(Setup, entries)
    added: list[Setup] = []
    new_tools: list[str] = []
    if setup and setup.tools and f"{parts.folder}. " in setup.situation:  # A newer overview would break the cache.
        parts = parts._replace(project=parts.project if parts.project is None else setup.project)

    def setup_on(day: str) -> Setup:
        system = system_prompt(parts, day, has_tools=bool(tools))
        return Setup(system, day, tools, situation(parts, day), parts.project or "")

    if setup is None or setup != setup_on(setup.date):
        known = {tool.name for tool in setup.tools} if setup else set()
        new_tools = [tool.name for tool in tools if known and tool.name not in known]
        setup = setup_on(setup.date if setup else day)  # So that a switch back meets its snapshot on any day.
        added.append(setup)
    date_note = Note("date", f"[Today is {day}.]")
    prompts = [entry.body for entry in in_context(entries) if isinstance(entry.body, Prompt)]
    knows_the_date = setup.date == day or any(date_note in prompt.notes for prompt in prompts)
    unanswered = takewhile(lambda entry: not (isinstance(entry.body, Prompt) or is_answer(entry)), reversed(entries))
    has_switched = any(isinstance(entry.body, Switch) for entry in unanswered)
    model = parts.model
    switched = f"[The user switched the model to you, {model}. Do not answer earlier messages again, only this one.]"
    notes = ([Note("switch", switched)] if has_switched else []) + ([] if knows_the_date else [date_note])
    notes += [Note("tools", f"[New tools: {', '.join(new_tools)}.]")] if new_tools else []
    notes += _unfinished_turn_notes(entries) + auto_notes(entries)
    return added, Prompt(text, tuple(notes), "continue" if text == CONTINUE else "")


def _since_last_prompt(entries: Sequence[Entry]) -> Iterator[Body]:
    """The bodies that follow the last message, newest first."""
    return takewhile(lambda body: not isinstance(body, Prompt), (entry.body for entry in reversed(entries)))


def _unfinished_turn_notes(entries: Sequence[Entry]) -> list[Note]:
    """A note on why the last turn broke off among its calls, if it did, and which of them went wrong."""
    bodies = [body for body in _since_last_prompt(entries) if isinstance(body, Reply | ToolResult)]
    end = bodies[0] if bodies and isinstance(bodies[0], Reply) and not bodies[0].calls else None
    if not any(isinstance(body, ToolResult) or body.calls for body in bodies) or (end and end.outcome == "completed"):
        return []
    why = "the app was closed"
    if end:
        why = {"interrupted": "the user stopped it", "failed": "a request failed"}.get(end.outcome, end.problem)
    errors = [body for body in bodies if isinstance(body, ToolResult) and body.error][:_MOST_ERRORS_TOLD]
    told = dict.fromkeys(f" {each.name}: {each.outcome or one_line(each.text, 80)}" for each in reversed(errors))
    return [Note("trouble", f"[Your last turn did not finish: {why.rstrip('.')}.{''.join(told)}]")]


def auto_notes(entries: Sequence[Entry]) -> list[Note]:
    """A note for each call that Tuffy has made by itself since the last message."""
    calls = [body for body in _since_last_prompt(entries) if isinstance(body, AutoCall)]
    return [Note("auto", _auto_call_text(call)) for call in reversed(calls)]


def _auto_call_text(done: AutoCall) -> str:
    arguments, result = done.call.parsed or {}, done.result
    if "path" in arguments:
        how = "could not edit" if result.error else "edited"
        return f"[Tuffy {how} {arguments['path']} for you.{f' {result.text}' if result.error else ''}]"
    outcome = f"and got:]\n{_end_of(result.text)}" if result.error else "which passed.]"
    return f"[Tuffy ran `{arguments.get('command')}`, {outcome}"


def file_note(file: Attachment) -> Note:
    return Note("file", joined([file], ""))


def files_shown_in(entries: Sequence[Entry]) -> list[str]:
    """The names of the files that the user or Tuffy attached."""
    prompts = [entry.body for entry in entries if isinstance(entry.body, Prompt)]
    texts = (
        text
        for each in prompts
        for text in (each.sent_text, *(note.text for note in each.notes if note.kind == "file"))
    )
    return [attachment.name for text in texts for attachment in split(text)[0] if attachment.kind == "file"]


def feedback(problem: str, failed_check: str, retry: int, *, needs_code: bool) -> str:
    """The message after a failed attempt. A model that `needs_code` does better by printing its change."""
    how = ASKS_FOR_CODE[retry % len(ASKS_FOR_CODE)] if needs_code else "Find the cause, and fix it."
    parts = (problem, failed_check and f"`{failed_check}` fails.", how)
    return f"[Tuffy: {' '.join(filter(None, parts))}]"


def diagnosis_request(request: str, failed_check: str, output: str) -> str:
    """A request to find a bug, which makes sense without the chat."""
    failure = failed_check and f"`{failed_check}` is right, and fails with:\n{_end_of(output)}"
    return "\n\n".join(filter(None, (request, failure, ASKS_FOR_CODE[0])))


def rewrite_request(request: str, function: str) -> str:
    return f"{request}\n\nWrite the function `{function}`, in a simple way."


def _end_of(output: str) -> str:
    return output if len(output) <= _OUTPUT_TOLD else f"…{output[-_OUTPUT_TOLD:]}"


def answer_now(reasoning: str) -> str:
    return f"[Tuffy: your reasoning was stopped here. Answer now, with no more of it.]\n{reasoning[-_REASONING_TOLD:]}"


def goal_note(criteria: str, text: str) -> Note:
    goal = "this is true" if criteria == text else f"this is true: {criteria}"
    return Note("goal", f"[Work until {goal}. Then say what you did, and what shows that it is so.]")


def schema_note(schema: str) -> Note:
    # Unless it is told, a small model starts with the day, which the grammar turns into a year.
    dates = " Write dates as YYYY-MM-DD." if '"format": "date' in schema else ""
    return Note("schema", f"[Give this answer as JSON only.{dates} It must match this JSON Schema:]\n{schema}")


# The word "repeat" would switch off loop detection, which takes it for a request.
JSON_AFTER_A_LOOP = "[Tuffy: give the answer as JSON only, and close each list after its last real item.]"


def json_request(problem: str) -> str:
    """The message that asks for the JSON: after the work, or after an answer that had a `problem`."""
    if problem:
        return f"[Tuffy: that answer is not valid: {problem}. Give the whole answer again, corrected, as JSON only.]"
    return "[Tuffy: now give your final answer. Keep to what really happened.]"


def nudge_towards(criteria: str, reason: str) -> str:
    return f"The goal is not met yet: {reason}\nKeep working on it. The goal: {criteria}"


def verdict_request(criteria: str, reply: str, evidence: str, window: int) -> str:
    """The question for a goal's judge. A long reply loses its middle, so that the request fits."""
    reply = reply.strip() or "(It only ran tools, and wrote no reply.)"
    if len(reply) > window:
        reply = f"{reply[: window // 2]}\n[…]\n{reply[-window // 2 :]}"
    return (
        f"The goal:\n{criteria}\n\nThe worker's latest reply:\n{reply}"
        f"\n\nWhat really happened, which counts above the reply:\n{evidence[-window:]}"
        "\n\nDoes that show that the goal is met? Answer yes or no, then give the reason in one sentence."
    )
