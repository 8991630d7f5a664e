"""All the work for one message: a turn, or several under a goal or after a failed check."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from tuffy_tui.agent.compaction.break_judge import CleanBreakJudge
from tuffy_tui.agent.compaction.policy import CompactionPolicy, check_message_fits
from tuffy_tui.agent.config import ChatConfig
from tuffy_tui.agent.documents.numbering import record_sources
from tuffy_tui.agent.harness.follow_up import FollowUp
from tuffy_tui.agent.harness.new_message import entries_to_send
from tuffy_tui.agent.harness.wording import named_check
from tuffy_tui.agent.history.branches import ask_again, give_up_retry, retry_place, summarised_question
from tuffy_tui.agent.history.file_changes import changes_in
from tuffy_tui.agent.history.history import History
from tuffy_tui.agent.history.totals import totals_of
from tuffy_tui.agent.interaction import Interaction
from tuffy_tui.agent.model.call import blank_reply
from tuffy_tui.agent.model.consent import require_consent
from tuffy_tui.agent.model.request_builder import RequestBuilder
from tuffy_tui.agent.turn.endings import ended, verdict
from tuffy_tui.agent.turn.goals import judge
from tuffy_tui.agent.turn.json_answer import JsonAnswer
from tuffy_tui.agent.turn.permissions import Permissions
from tuffy_tui.agent.turn.run_limits import RunLimits
from tuffy_tui.agent.turn.tool_runner import ToolRunner
from tuffy_tui.agent.turn.turn import Turn
from tuffy_tui.context.documents import attached_by
from tuffy_tui.context.prompts import auto_notes, goal_note, nudge_towards
from tuffy_tui.context.state import asks_for_json, open_goal
from tuffy_tui.core.attachments import split
from tuffy_tui.core.crashes import report_bug
from tuffy_tui.core.entries import Body, Goal, Judged, Prompt, Reply, Setup, WorkReport
from tuffy_tui.core.errors import LimitReachedError, TuffyError, UsageError
from tuffy_tui.core.events import Emit, Event, GoalJudged, Notice, Result, SentBack, ToolFinished
from tuffy_tui.core.messages import AnswerForm, StopReason
from tuffy_tui.core.paths import shown_path
from tuffy_tui.core.tool_cues import likely_tools
from tuffy_tui.core.tool_text import work_line
from tuffy_tui.text.formatting import one_line

_MOST_IDLE_TURNS = 3


class Task:
    """Runs one message to its end, and reports on it."""

    def __init__(
        self,
        history: History,
        config: ChatConfig,
        permissions: Permissions,
        interaction: Interaction,
        emit: Emit,
        form: AnswerForm,
    ) -> None:
        self.turn: Turn | None = None
        self.steers: list[str] = []
        self._config = config
        self._interaction = interaction
        self._history = history
        self._deliver = emit
        self._run_limits = RunLimits()
        self._tool_runner = ToolRunner(permissions, lambda: bool(self.steers), self._emit)
        self._started = self._turn_started = time.monotonic()
        self.first_entry: int | None = None
        self._reply = Reply()
        self._stop: StopReason | None = None
        self._is_answered = False
        self._is_a_retry = False
        self._warnings: list[str] = []
        self._follow_up: tuple[FollowUp, RequestBuilder] | None = None
        self._ending: asyncio.Task[None] | None = None
        self._form = form
        self._json: JsonAnswer | None = None

    async def run(
        self,
        load_model: Callable[[Emit], Awaitable[RequestBuilder]],
        text: str | None,
        goal: str,
        on_resized: Callable[[], Awaitable[None]],
    ) -> None:
        """Send `text`, and go on until the work is done. With no `text`, the last question is asked again."""
        self._started = self._turn_started = time.monotonic()
        if text is not None and not text.strip():
            raise UsageError("The message is empty.", "Write something to send.")
        builder = await load_model(self._emit)
        if self._form.schema:
            self._json = JsonAnswer(builder, self._form.schema)
            self._form = AnswerForm(self._json.asked)
        opening = await self._accept(builder, text, goal)
        if _asks_for_a_command(split(text or "")[1]):
            self._tool_runner.expect_a_command(builder)
        compaction, idle = CompactionPolicy(builder, self._emit), 0
        break_judge = CleanBreakJudge(builder, compaction, self._emit)
        follow_up = FollowUp(builder, self._tool_runner, len(self._history.entries), self._emit)
        self._follow_up = follow_up, builder
        while True:
            compaction.has_given_up = False
            self._tool_runner.forget_repeats()
            turn = self.turn = Turn(builder, self._tool_runner, self._run_limits, compaction, break_judge, self._emit)
            await turn.run(opening, self.steers, on_resized, self._form)
            criteria = open_goal(self._history.entries)
            is_only_json = bool(opening) and isinstance(opening[-1], Prompt) and opening[-1].kind == "schema"
            has_follow_up = bool(turn.recorder and not is_only_json and follow_up.may_have_work(turn.recorder.text))
            if not (criteria or has_follow_up or self._json or builder.budget.settings.judge):
                return
            self._ending = asyncio.create_task(self._end_turn(None, time.monotonic()))
            await asyncio.shield(self._ending)  # A cancel must not cost the reply.
            if self._stop == "repeating" and self._json and asks_for_json(self._history.entries):
                opening = self._json_request(has_looped=True)
                continue
            if self._reply.outcome != "completed" and not (has_follow_up and self._stop == "repeating"):
                return
            may_send_back = self._run_limits.requests < self._run_limits.limits.max_turns and not self.steers
            if has_follow_up and (prompt := await follow_up.after(self._reply.text, may_send_back=may_send_back)):
                self._emit(SentBack(prompt.kind, prompt.text))
                opening, self._turn_started = [prompt], time.monotonic()
                continue
            if self._reply.outcome != "completed":
                return
            if not criteria and (opening := self._json_request()):
                continue
            if not criteria:
                self._is_answered = True
                await break_judge.compact_at_a_break(within_turn=False)
                return
            work = await follow_up.work()
            judged = await judge(builder, criteria, self._reply.text, work.evidence(), self._emit)
            if judged.verdict == "met" and work.report.check_passed is False:
                judged = Judged("unmet", f"`{work.report.check}` fails.")
            if open_goal(self._history.entries) != criteria:  # It was cleared meanwhile.
                return
            await self._record(judged)
            if judged.verdict == "met" and (opening := self._json_request()):
                continue
            if judged.verdict == "met":
                return
            if judged.verdict == "paused":
                raise _paused(judged.reason)
            self._run_limits.check_turns()
            if (idle := 0 if turn.steps or self.steers else idle + 1) >= _MOST_IDLE_TURNS:
                raise _paused(f"The model did no work with its tools for {idle} turns.")
            typed, self.steers[:] = [Prompt(each, kind="steer") for each in self.steers], []
            opening = [
                *typed,
                Prompt(nudge_towards(criteria, judged.reason), tuple(auto_notes(self._history.entries)), "goal"),
            ]
            self._turn_started = time.monotonic()

    async def conclude(self, error: BaseException | None) -> Result:
        """Record how the task ended, and return its result. `error` is what stopped it early."""
        now = time.monotonic()
        if isinstance(error, Exception) and not isinstance(error, TuffyError):
            error = await asyncio.to_thread(report_bug, error, self._config.paths)
        if self._ending:
            await self._ending
        if self._is_answered:  # Only the tidying up afterwards was stopped.
            error = None
        elif self.turn:
            await self._end_turn(error, now)
        elif error:  # Before the first turn, or between two.
            self._reply = ended(self._reply, None, error)
            is_at_a_goal = self.first_entry is not None and open_goal(self._history.entries)
            last = self._history.entries[-1].body if is_at_a_goal else None
            if last and isinstance(error, TuffyError) and not (isinstance(last, Judged) and last.verdict == "paused"):
                await self._record(Judged("paused", error.cause))
        answer = self._json.text if self._json else ""
        said = self._reply.text.replace("[", " ") if self._json else self._reply.text  # An array is no citation.
        sources = await record_sources(self._history, said, self._emit)
        work = await self._report_work()
        result = replace(self._report(error, now), sources=sources)
        if answer and result.outcome == "completed":
            result = replace(result, text=answer, value=json.loads(answer))
        if work:
            result = replace(result, check=work.check, check_passed=work.check_passed, work_report=work_line(work))
        if self._is_a_retry:
            await give_up_retry(self._history, self._emit)
        return result

    async def _accept(self, builder: RequestBuilder, text: str | None, goal: str) -> list[Body]:
        """The entries that start the first turn. It raises if no request could ever hold the message."""
        provider = builder.provider
        self._reply, self._run_limits.limits = blank_reply(provider), provider.preset.limits
        if text is None:
            place = retry_place(self._history)
            await require_consent(self._history, provider, self._interaction, self._emit)
            await ask_again(self._history, place, self._emit)
            self._is_a_retry, text = True, summarised_question(self._history.entries)
        *opening, prompt = await entries_to_send(builder, text or "")
        assert isinstance(prompt, Prompt)
        if text is not None:
            prompt = self._json.opening(prompt, goal) if self._json else prompt
            opening += [replace(prompt, notes=(*prompt.notes, goal_note(goal, text))), Goal(goal)] if goal else [prompt]
            opening += attached_by(prompt, self._history.entries)
            await check_message_fits(builder, builder.conversation(opening))
            await require_consent(self._history, provider, self._interaction, self._emit)
        for notice in builder.toolset.cuts(provider) if any(isinstance(body, Setup) for body in opening) else ():
            self._emit(notice)
        self.first_entry = len(self._history.entries)
        self._history.use_model(provider.id)
        if not self._config.launch.is_scripted:
            self._history.info = replace(self._history.info, is_scripted=False)
        return opening

    def _json_request(self, *, has_looped: bool = False) -> list[Body]:
        """The entries of another turn, if the answer has to be JSON and the last reply is not a valid one."""
        if not (prompt := self._json and self._json.after(self._reply.text, has_looped=has_looped)):
            return []
        self._run_limits.check_turns()
        self._emit(SentBack(prompt.kind, prompt.text))
        self._turn_started = time.monotonic()
        return [prompt]

    async def _end_turn(self, error: BaseException | None, now: float) -> None:
        turn, self.turn = self.turn, None
        assert turn
        self._stop = turn.stop
        has_goal = bool(open_goal(self._history.entries))
        self._reply = await turn.end(error, now - self._turn_started, may_be_silent=has_goal)

    async def _report_work(self) -> WorkReport | None:
        if not self._follow_up:
            return None
        follow_up, builder = self._follow_up
        await self._tool_runner.settle(builder)  # A stop may have come during a call of Tuffy's own.
        await follow_up.restore_rewritten_code()
        if report := await follow_up.report():
            await self._history.add(report, emit=self._emit)
        return report

    async def _record(self, judged: Judged) -> None:
        self._emit(GoalJudged(judged.verdict, judged.reason))
        await self._history.add(judged, emit=self._emit)

    def _emit(self, event: Event) -> None:
        if isinstance(event, Notice) and event.level != "info":
            self._warnings.append(event.text)
        elif isinstance(event, ToolFinished) and event.error:
            self._warnings.append(f"{event.name}: {event.outcome or one_line(event.text)}")
        self._deliver(event)

    def _report(self, error: BaseException | None, now: float) -> Result:
        history, reply, run_limits = self._history, self._reply, self._run_limits
        entries = [] if self.first_entry is None else history.entries[self.first_entry :]
        spent, limit = totals_of(entries), error if isinstance(error, LimitReachedError) else None
        texts = (entry.body.text for entry in reversed(entries) if isinstance(entry.body, Reply))
        return Result(
            session=history.info.id if history.has_begun and not self._config.launch.incognito else "",
            outcome=reply.outcome,
            text=reply.text,
            stop_reason=limit.reason if limit else None if error else self._stop,
            usage=spent.usage,
            cost_usd=spent.cost_usd,
            model=reply.model,
            error=reply.problem,
            remedy=reply.remedy,
            health=verdict(reply, error, was_asked=run_limits.was_asked),
            seconds=round(now - self._started, 3),
            first_token_seconds=reply.first_token_seconds,
            totals=replace(history.totals, max_cost=run_limits.limits.max_cost),
            summary=one_line(next(filter(str.strip, texts), ""), 300),
            modified_files=tuple(shown_path(path, self._config.folder) for path in changes_in(entries)),
            commands=tuple(self._tool_runner.commands),
            warnings=tuple(self._warnings),
            requests=run_limits.requests,
            longest_tool_streak=run_limits.longest_streak,
            limit=limit.limit if limit else None,
            count=limit.count if limit else None,
            model_seconds=round(run_limits.model_seconds, 3),
            tool_seconds=round(self._tool_runner.seconds, 3),
            unsent=tuple(self.steers),
        )


def _asks_for_a_command(message: str) -> bool:
    return bool(named_check(message)) or not {"run_shell", "run_python"}.isdisjoint(likely_tools(message))


def _paused(reason: str) -> LimitReachedError:
    error = LimitReachedError(f"The goal is paused. {reason}", "Send a message to go on, or end it with /goal clear.")
    error.reason = "goal_paused"
    return error
