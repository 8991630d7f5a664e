"""All that one message sets off: a turn or, under a goal, turns until it is met. It ends with the report."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from tuffy_tui.agent.asking import blank_reply
from tuffy_tui.agent.branches import ask_again, give_up_retry, retry_place
from tuffy_tui.agent.calls import Calls
from tuffy_tui.agent.changes import changes_in
from tuffy_tui.agent.consent import require_consent
from tuffy_tui.agent.endings import ended, verdict
from tuffy_tui.agent.exchange import Exchange
from tuffy_tui.agent.goals import judge
from tuffy_tui.agent.harness.follow_up import FollowUp
from tuffy_tui.agent.harness.opening import opening_for
from tuffy_tui.agent.journal import Journal
from tuffy_tui.agent.ledger import totals_of
from tuffy_tui.agent.moment import Moment
from tuffy_tui.agent.pace import Pace
from tuffy_tui.agent.permissions import Permissions
from tuffy_tui.agent.room import RoomMaker, check_message_fits
from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.agent.turn import Turn
from tuffy_tui.context.prompts import auto_notes, goal_note, nudge_towards
from tuffy_tui.context.state import open_goal
from tuffy_tui.core.crashes import report_bug
from tuffy_tui.core.entries import Body, Goal, Judged, Prompt, Reply, Setup, WorkReport
from tuffy_tui.core.errors import LimitReachedError, TuffyError, UsageError
from tuffy_tui.core.events import Emit, Event, GoalJudged, Notice, Result, SentBack, ToolFinished
from tuffy_tui.core.messages import StopReason
from tuffy_tui.core.paths import shown_path
from tuffy_tui.core.tool_text import work_line
from tuffy_tui.text.formatting import one_line

_MOST_IDLE_TURNS = 3


class Task:
    def __init__(self, runtime: Runtime, journal: Journal, permissions: Permissions, emit: Emit) -> None:
        self.turn: Turn | None = None
        self.steers: list[str] = []
        self._runtime = runtime
        self._journal = journal
        self._deliver = emit
        self._pace = Pace()
        self._calls = Calls(permissions, lambda: bool(self.steers), self._emit)
        self._started = self._turn_started = time.monotonic()
        self.first_entry: int | None = None
        self._reply = Reply()
        self._stop: StopReason | None = None
        self._is_answered = False
        self._is_a_retry = False
        self._warnings: list[str] = []
        self._follow_up: tuple[FollowUp, Exchange] | None = None
        self._ending: asyncio.Task[None] | None = None

    async def run(self, text: str | None, goal: str, on_resized: Callable[[], Awaitable[None]]) -> None:
        """With no `text`, the last question is asked again."""
        self._started = self._turn_started = time.monotonic()
        exchange, opening = await self._accept(text, goal)
        moment, idle = Moment(exchange, room := RoomMaker(exchange, self._emit), self._emit), 0
        follow_up = FollowUp(exchange, self._calls, len(self._journal.entries), self._emit)
        self._follow_up = follow_up, exchange
        while True:
            room.has_given_up = False
            self._calls.forget_repeats()
            turn = self.turn = Turn(exchange, self._calls, self._pace, room, moment, self._emit)
            await turn.run(opening, self.steers, on_resized)
            criteria = open_goal(self._journal.entries)
            has_follow_up = bool(turn.recorder and follow_up.may_have_work(turn.recorder.text))
            if not (criteria or has_follow_up or exchange.budget.settings.judge):
                return
            self._ending = asyncio.create_task(self._end_turn(None, time.monotonic()))
            await asyncio.shield(self._ending)  # A cancel must not cost the reply.
            if self._reply.outcome != "completed" and not (has_follow_up and self._stop == "repeating"):
                return
            may_send_back = self._pace.requests < self._pace.limits.max_turns and not self.steers
            if has_follow_up and (prompt := await follow_up.after(self._reply.text, may_send_back=may_send_back)):
                self._emit(SentBack(prompt.kind, prompt.text))
                opening, self._turn_started = [prompt], time.monotonic()
                continue
            if self._reply.outcome != "completed":
                return
            if not criteria:
                self._is_answered = True
                await moment.seize(within_turn=False)
                return
            work = await follow_up.work()
            judged = await judge(exchange, criteria, self._reply.text, work.evidence(), self._emit)
            if judged.verdict == "met" and work.report.check_passed is False:
                judged = Judged("unmet", f"`{work.report.check}` fails.")
            if open_goal(self._journal.entries) != criteria:  # It was cleared meanwhile.
                return
            await self._record(judged)
            if judged.verdict == "met":
                return
            if judged.verdict == "paused":
                raise _paused(judged.reason)
            self._pace.check_turns()
            if (idle := 0 if turn.steps or self.steers else idle + 1) >= _MOST_IDLE_TURNS:
                raise _paused(f"The model did no work with its tools for {idle} turns.")
            typed, self.steers[:] = [Prompt(each, kind="steer") for each in self.steers], []
            opening = [
                *typed,
                Prompt(nudge_towards(criteria, judged.reason), tuple(auto_notes(self._journal.entries)), "goal"),
            ]
            self._turn_started = time.monotonic()

    async def conclude(self, error: BaseException | None) -> Result:
        now = time.monotonic()
        if isinstance(error, Exception) and not isinstance(error, TuffyError):
            error = await asyncio.to_thread(report_bug, error, self._runtime.paths)
        if self._ending:
            await self._ending
        if self._is_answered:  # Only the tidying up afterwards was stopped.
            error = None
        elif self.turn:
            await self._end_turn(error, now)
        elif error:  # Before the first turn, or between two.
            self._reply = ended(self._reply, None, error)
            is_at_a_goal = self.first_entry is not None and open_goal(self._journal.entries)
            last = self._journal.entries[-1].body if is_at_a_goal else None
            if last and isinstance(error, TuffyError) and not (isinstance(last, Judged) and last.verdict == "paused"):
                await self._record(Judged("paused", error.cause))
        work = await self._report_work()
        result = self._report(error, now)
        if work:
            result = replace(result, check=work.check, check_passed=work.check_passed, work_report=work_line(work))
        if self._is_a_retry:
            await give_up_retry(self._journal, self._emit)
        return result

    async def _accept(self, text: str | None, goal: str) -> tuple[Exchange, list[Body]]:
        """What the first turn opens with, unless no request could ever hold it."""
        if text is not None and not text.strip():
            raise UsageError("The message is empty.", "Write something to send.")
        provider = await self._runtime.slot.ready(self._emit)
        self._reply, self._pace.limits = blank_reply(provider), provider.preset.limits
        exchange = Exchange(self._runtime, self._journal, provider)
        if text is None:
            place = retry_place(self._journal)
            await require_consent(self._journal, provider, self._runtime.confirm, self._emit)
            await ask_again(self._journal, place, self._emit)
            self._is_a_retry = True
        *opening, prompt = await opening_for(exchange, text or "")
        assert isinstance(prompt, Prompt)
        if text is not None:
            opening += [replace(prompt, notes=(*prompt.notes, goal_note(goal, text))), Goal(goal)] if goal else [prompt]
            await check_message_fits(exchange, exchange.conversation(opening))
            await require_consent(self._journal, provider, self._runtime.confirm, self._emit)
        for notice in exchange.outfit.cuts(provider) if any(isinstance(body, Setup) for body in opening) else ():
            self._emit(notice)
        self.first_entry = len(self._journal.entries)
        self._journal.use_model(provider.id)
        return exchange, opening

    async def _end_turn(self, error: BaseException | None, now: float) -> None:
        turn, self.turn = self.turn, None
        assert turn
        self._stop = turn.stop
        has_goal = bool(open_goal(self._journal.entries))
        self._reply = await turn.end(error, now - self._turn_started, may_be_silent=has_goal)

    async def _report_work(self) -> WorkReport | None:
        if not self._follow_up:
            return None
        follow_up, exchange = self._follow_up
        await self._calls.settle(exchange)  # A stop may have come during a call of Tuffy's own.
        if report := await follow_up.report():
            await self._journal.add(report, emit=self._emit)
        return report

    async def _record(self, judged: Judged) -> None:
        self._emit(GoalJudged(judged.verdict, judged.reason))
        await self._journal.add(judged, emit=self._emit)

    def _emit(self, event: Event) -> None:
        if isinstance(event, Notice) and event.level != "info":
            self._warnings.append(event.text)
        elif isinstance(event, ToolFinished) and event.error:
            self._warnings.append(f"{event.name}: {event.outcome or one_line(event.text)}")
        self._deliver(event)

    def _report(self, error: BaseException | None, now: float) -> Result:
        journal, reply, pace = self._journal, self._reply, self._pace
        entries = [] if self.first_entry is None else journal.entries[self.first_entry :]
        spent, limit = totals_of(entries), error if isinstance(error, LimitReachedError) else None
        texts = (entry.body.text for entry in reversed(entries) if isinstance(entry.body, Reply))
        return Result(
            session=journal.info.id if journal.has_begun and not self._runtime.launch.incognito else "",
            outcome=reply.outcome,
            text=reply.text,
            stop_reason=limit.reason if limit else None if error else self._stop,
            usage=spent.usage,
            cost_usd=spent.cost_usd,
            model=reply.model,
            error=reply.problem,
            remedy=reply.remedy,
            health=verdict(reply, error, was_asked=pace.was_asked),
            seconds=round(now - self._started, 3),
            first_token_seconds=reply.first_token_seconds,
            totals=replace(journal.totals, max_cost=pace.limits.max_cost),
            summary=one_line(next(filter(str.strip, texts), ""), 300),
            modified_files=tuple(shown_path(path, self._runtime.folder) for path in changes_in(entries)),
            commands=tuple(self._calls.commands),
            warnings=tuple(self._warnings),
            requests=pace.requests,
            longest_tool_streak=pace.longest_streak,
            limit=limit.limit if limit else None,
            count=limit.count if limit else None,
            model_seconds=round(pace.model_seconds, 3),
            tool_seconds=round(self._calls.seconds, 3),
            unsent=tuple(self.steers),
        )


def _paused(reason: str) -> LimitReachedError:
    error = LimitReachedError(f"The goal is paused. {reason}", "Send a message to go on, or end it with /goal clear.")
    error.reason = "goal_paused"
    return error
