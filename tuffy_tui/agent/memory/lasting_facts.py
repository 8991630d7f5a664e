"""Giving a chat the lasting facts about its user."""

from tuffy_tui.agent.memory import remembering
from tuffy_tui.agent.model.request_builder import RequestBuilder
from tuffy_tui.context.recalled import lasting_facts_in
from tuffy_tui.context.state import bodies_of, in_context
from tuffy_tui.core.entries import Recalled
from tuffy_tui.core.events import Emit
from tuffy_tui.core.memories import LASTING, Memory

_BYTES_PER_TOKEN, _BYTES_AROUND_A_FACT = 4, 20


async def attach_lasting_facts(builder: RequestBuilder, emit: Emit) -> None:
    """Attach them to the newest message, if that is the user's and the model lacks one of them."""
    history, budget, memory = builder.history, builder.budget, builder.memory
    facts = _within(await remembering.lasting_facts(memory, history), _BYTES_PER_TOKEN * budget.lasting_facts)
    if not facts:
        return
    whole = builder.conversation()
    last = whole.said[-1] if whole.said else None
    if not (last and last.prompt) or last.prompt.is_automatic:
        return
    if any(body.prompt == last.entry and lasting_facts_in(body) for body in bodies_of(Recalled, history.entries)):
        return
    in_sight = "\n".join([whole.about_user, *(said.message.text for said in whole.said)])
    told_here = {entry.id for entry in in_context(history.entries)}
    if all(fact.text in in_sight or fact.entry in told_here for fact in facts):
        return
    # A script would be told at every run that they were not sent.
    may_ask = memory.choose and not builder.is_dry_run
    if not await remembering.may_send(memory, builder.provider, emit if may_ask else None):
        return
    attached = Recalled(last.entry, (), tuple(LASTING + fact.text for fact in facts))
    if await builder.count(builder.conversation([attached])) <= budget.largest_request:
        await history.add(attached, emit=emit)


def _within(facts: list[Memory], most_bytes: int) -> list[Memory]:
    chosen: list[Memory] = []
    for fact in facts:
        if (size := len(fact.text.encode()) + _BYTES_AROUND_A_FACT) <= most_bytes:
            chosen.append(fact)
            most_bytes -= size
    return chosen
