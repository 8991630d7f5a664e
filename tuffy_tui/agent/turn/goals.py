"""Judging whether a goal is met."""

import re

from tuffy_tui.agent.model.aside import aside_request, ask_aside
from tuffy_tui.agent.model.request_builder import RequestBuilder
from tuffy_tui.context.prompts import JUDGE, VERDICT_GRAMMAR, verdict_request
from tuffy_tui.core.entries import Judged
from tuffy_tui.core.errors import TuffyError
from tuffy_tui.core.events import Emit
from tuffy_tui.text.formatting import one_line

_MOST_TOKENS = 80
_LEAD = r"\W*(?:json\W*)?(?:(?:verdict|answer|(?:goal )?met|yes/no)[\s\"*]*[:=?]\W*)?"
_WORD = r"(yes|no|not met|unmet|met|true|false)[*\"]*(?:\s*[.,:;!—–}-]|[ \t]*\n|\s*$)"
_MET = ("yes", "met", "true")


def read_verdict(text: str) -> Judged:
    match = re.match(rf"{_LEAD}{_WORD}(?:\W*reason)?\W*(.*)", text, re.IGNORECASE | re.DOTALL)
    second = match and re.match(_WORD, match[2], re.IGNORECASE)
    if not match or (second and (second[1].lower() in _MET) != (match[1].lower() in _MET)):
        return Judged("paused", f"The evaluator gave no clear verdict: {one_line(text, 160) or 'it wrote nothing'}")
    is_met = match[1].lower() in _MET
    return Judged("met" if is_met else "unmet", one_line(match[2].rstrip('"}` \n'), 400) or "No reason was given.")


async def judge(chat: RequestBuilder, criteria: str, reply: str, evidence: str, emit: Emit) -> Judged:
    try:
        builder = await chat.for_helper(chat.config.settings.goal_model, emit)
        question = verdict_request(criteria, reply, evidence, builder.provider.window)
        answer = await ask_aside(builder, aside_request(builder, JUDGE, question, _MOST_TOKENS, VERDICT_GRAMMAR), emit)
    except TuffyError as error:
        return Judged("paused", f"The evaluator failed. {error}")
    return read_verdict(answer.text or (answer.reasoning if builder.provider.is_local else ""))
