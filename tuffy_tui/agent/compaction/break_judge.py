"""Compacting early, when a judge finds that the work has reached a clean break."""

from contextlib import suppress
from dataclasses import replace

from tuffy_tui.agent.compaction.compactor import Compactor
from tuffy_tui.agent.compaction.policy import CompactionPolicy
from tuffy_tui.agent.model.aside import ask_aside
from tuffy_tui.agent.model.request_builder import RequestBuilder
from tuffy_tui.context.break_rubric import GRAMMAR, RUBRIC, says_compact
from tuffy_tui.context.conversation import ContextMessage
from tuffy_tui.context.plan import largest
from tuffy_tui.context.summary import for_another_model
from tuffy_tui.core.entries import Compaction, Probed, Reply
from tuffy_tui.core.errors import TuffyError
from tuffy_tui.core.events import Emit, Progress
from tuffy_tui.core.messages import Message, Sampling

_FIRST_ROUND, _ROUNDS_BETWEEN_PROBES = 3, 2
_SMALLEST_SHARE = 0.45
_LOCAL_TOKENS, _REMOTE_TOKENS = 160, 2048
_ONE_SUMMARY_WINDOW, _MOST_SUMMARIES = 32_768, 8


class CleanBreakJudge:
    """Asks a model whether to compact now. The smaller the window, the more early summaries a task may have."""

    def __init__(self, builder: RequestBuilder, compaction: CompactionPolicy, emit: Emit) -> None:
        self._builder = builder
        self._compaction = compaction
        self._emit = emit
        self._summaries_left = min(max(_ONE_SUMMARY_WINDOW // builder.provider.window, 1), _MOST_SUMMARIES)

    async def compact_at_a_break(self, *, within_turn: bool) -> None:
        """Summarise if the judge sees a clean break. A failure here is ignored."""
        builder = self._builder
        with suppress(TuffyError):
            if not await self._is_worth_asking():
                return
            await builder.history.add(Probed(), emit=self._emit)
            if await self._is_a_clean_break():
                self._summaries_left -= 1
                compactor = Compactor(builder, "a clean break", self._emit, within_turn=within_turn)
                await self._compaction.summarise(compactor, least_gain=builder.budget.worthwhile)
                self._compaction.has_given_up = False  # One that is needed may still be tried.

    async def _is_worth_asking(self) -> bool:
        builder, budget = self._builder, self._builder.budget
        if not budget.settings.judge or not self._summaries_left or self._compaction.has_given_up:
            return False
        rounds, is_soon_after_a_probe = 0, False
        for body in (entry.body for entry in reversed(builder.history.entries)):
            if isinstance(body, Compaction) or rounds >= _FIRST_ROUND:
                break
            is_soon_after_a_probe |= isinstance(body, Probed) and rounds < _ROUNDS_BETWEEN_PROBES
            rounds += isinstance(body, Reply)
        if rounds < _FIRST_ROUND or is_soon_after_a_probe:
            return False
        tokens = await builder.count(builder.conversation())
        return budget.window * _SMALLEST_SHARE <= tokens <= (budget.compacts_at or budget.largest_request)

    async def _is_a_clean_break(self) -> bool:
        chat, wanted = self._builder, self._builder.budget.settings.judge
        judge = await chat.for_helper(wanted if isinstance(wanted, str) else None, self._emit)
        whole = chat.conversation()
        rubric, provider = ContextMessage("", Message("user", RUBRIC)), judge.provider
        said = whole.said
        if judge is not chat:
            said = (whole := for_another_model(whole)).said

            async def fits(last: int) -> bool:
                return await judge.count(whole.with_only([*said[-last:], rubric])) + _LOCAL_TOKENS <= provider.window

            said = said[len(said) - await largest(len(said), fits) :]
        request = whole.with_only([*said, rubric]).request()
        if provider.is_local:
            sampling = Sampling(0, max_tokens=_LOCAL_TOKENS)
            request = replace(request, sampling=sampling, grammar=GRAMMAR, is_aside=judge is chat)
        else:
            request = replace(request, sampling=Sampling(max_tokens=_REMOTE_TOKENS))
        self._emit(Progress("judging", "whether to compact"))
        answer = await ask_aside(judge, request, self._emit, may_retry=False)
        return says_compact(answer.text or answer.reasoning, whole.request())
