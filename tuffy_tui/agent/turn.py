"""One turn: save the prompt, ask the model and run its calls until it answers, and record how that ended."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace

from tuffy_tui.agent.asking import Asking, blank_reply
from tuffy_tui.agent.calls import Calls
from tuffy_tui.agent.endings import ended
from tuffy_tui.agent.exchange import Exchange
from tuffy_tui.agent.harness.fences import printed_calls
from tuffy_tui.agent.harness.wording import asks_for_a_change, asks_only_for_a_fix, named_check
from tuffy_tui.agent.moment import Moment
from tuffy_tui.agent.pace import Pace
from tuffy_tui.agent.recall import attach_what_matches
from tuffy_tui.agent.recorder import ReplyRecorder
from tuffy_tui.agent.room import RoomMaker
from tuffy_tui.context.conversation import Said
from tuffy_tui.core.attachments import split
from tuffy_tui.core.entries import Body, Entry, Prompt, Reply, new_id
from tuffy_tui.core.errors import ServerOverflowError, ToolsRefusedError
from tuffy_tui.core.events import Emit, Notice, Progress
from tuffy_tui.core.messages import Message, Request, StopReason
from tuffy_tui.core.tool_cues import likely_tools
from tuffy_tui.tools.index import LOAD_TOOLS

_SECONDS_BETWEEN_SAVES = 0.4
_NEEDLESS_WITH_THE_FILE = ("read_file", "edit_file", "write_file", "search_files", "list_files")


class Turn:
    def __init__(
        self, exchange: Exchange, calls: Calls, pace: Pace, room: RoomMaker, moment: Moment, emit: Emit
    ) -> None:
        self.asking: Asking | None = None
        self.recorder: ReplyRecorder | None = None
        self.stop: StopReason | None = None
        self.steps = 0
        self._exchange = exchange
        self._journal = exchange.journal
        self._calls = calls
        self._pace = pace
        self._room = room
        self._moment = moment
        self._emit = emit
        self._reply_id = new_id()

    async def run(self, opening: Sequence[Body], steers: list[str], on_resized: Callable[[], Awaitable[None]]) -> None:
        """`steers` may grow meanwhile. They are taken from it between one step and the next."""
        await self._journal.add(*opening, emit=self._emit)
        while True:
            reply = await self._ask_until_accepted(on_resized)
            self._pace.note_reply(reply)
            if not reply.calls:
                return
            self.steps += 1
            self._calls.expect(reply.calls)
            await self._seal(reply)
            await self._calls.run(self._exchange, reply, is_cut_off=self.stop != "end")
            if self.stop != "end":
                return
            if steers:
                self._pace.restart_streak()
                self._calls.forget_repeats()
            self._pace.check_tool_loop(self._calls.repeats)
            self._pace.check_turns()
            await self._moment.seize(within_turn=True)
            loads = self._exchange.due_setup() if any(call.name == LOAD_TOOLS for call in reply.calls) else []
            typed, steers[:] = [Prompt(text, kind="steer") for text in steers], []
            await self._journal.add(*loads, *typed, emit=self._emit)

    async def end(self, error: BaseException | None, seconds: float, *, may_be_silent: bool) -> Reply:
        """Record the turn's end, whatever it was. `error` is what stopped it early."""
        provider = self._exchange.provider
        await self._calls.settle(self._exchange)
        if self.recorder:
            await provider.learn_prices()
        reply = self.recorder.reply() if self.recorder else blank_reply(provider)
        if reply.calls:  # Stopped before any of them could run.
            reply = replace(reply, calls=(), native="")
        reply = ended(reply, self.stop, error, may_be_silent=may_be_silent and self.steps > 0)
        await self._seal(reply := replace(reply, seconds=round(seconds, 3)))
        return reply

    async def _ask_until_accepted(self, on_resized: Callable[[], Awaitable[None]]) -> Reply:
        """A server may turn out to have a smaller window, or to take no tools. Each is adapted to once."""
        has_overflowed = must_shrink = False
        while True:
            await self._room.make_room(after_overflow=must_shrink)
            await attach_what_matches(self._exchange, self._emit, may_ask=True)
            await on_resized()
            try:
                return await self._ask()
            except ServerOverflowError as overflow:
                if has_overflowed:
                    raise
                self._tell_of(overflow)
                has_overflowed = must_shrink = True
            except ToolsRefusedError as refusal:
                self.recorder, must_shrink = None, False
                text = f"{self._exchange.provider.name} takes no tools, so the chat goes on without them."
                self._emit(Notice(text, refusal.cause, "warning"))
                await self._journal.add(*self._exchange.due_setup(), emit=self._emit)

    async def _ask(self) -> Reply:
        exchange, provider = self._exchange, self._exchange.provider
        # A small model that has begun to repeat itself will not stop unless it has to answer.
        request = replace((whole := exchange.conversation()).request(), may_call=self._calls.repeats < 2)
        tokens = await provider.count(request := self._guided(request, whole.said[-1]))
        asking = self.asking = Asking(exchange, request, tokens, self._emit)
        self.recorder, self.stop, self._pace.was_asked = asking.recorder, None, True
        saver, started = asyncio.create_task(self._keep_saving(asking.recorder)), time.monotonic()
        try:
            async with aclosing(asking.events(Progress("waiting", provider.name))) as events:
                async for event in events:
                    self._emit(event)
        finally:
            saver.cancel()
            self._pace.model_seconds += time.monotonic() - started
        assert asking.recorder.finish
        self.stop = asking.recorder.finish.stop
        await provider.learn_prices()
        reply = asking.recorder.reply()
        may_call = self.stop == "end" and request.may_call and not reply.calls
        if may_call and (calls := printed_calls(reply.text, [tool.name for tool in request.tools])):
            return replace(reply, text="", calls=calls, native="")
        return reply

    def _guided(self, request: Request, last: Said) -> Request:
        """With what helps a local model to decide about calling a tool, or to make a fresh attempt."""
        if not ((prompt := last.prompt) and self._exchange.provider.is_local):
            return request
        if prompt.kind == "fresh":
            return self._without_the_chat(request, last.message, prompt.prefill)
        if prompt.is_automatic:
            return request
        attached, typed = split(prompt.text)
        has_files = bool(attached) or any(note.kind == "file" for note in prompt.notes)
        likely = tuple(name for name in likely_tools(typed) if not (has_files and name in _NEEDLESS_WITH_THE_FILE))
        # Later in a chat, leaving the tools out would have all of it read again.
        is_first = len(request.messages) == 2
        is_an_edit = has_files and self._exchange.can_use("edit_file") and asks_for_a_change(typed)
        # The check will tell more than whatever follows the code, which is often another and worse version.
        is_checked = bool(named_check(typed) or self._exchange.runtime.workspace.check) and asks_only_for_a_fix(typed)
        alone = is_first and is_an_edit
        return replace(request, likely_tools=likely, can_do_without_tools=alone, ends_after_code=alone and is_checked)

    def _without_the_chat(self, request: Request, message: Message, prefill: str) -> Request:
        """A fixed seed is varied, or each attempt would be the same."""
        seed = request.sampling.over(self._exchange.provider.preset.sampling).seed
        sampling = replace(request.sampling, seed=None if seed is None else seed + len(self._journal.entries))
        alone = replace(request, messages=(request.messages[0], message), tools=(), is_aside=True)
        return replace(alone, sampling=sampling, prefill=prefill, ends_after_code=True)

    def _tell_of(self, overflow: ServerOverflowError) -> None:
        if self.recorder and self.recorder.changes:
            raise overflow  # It came in mid-reply, and what was written is worth more than a fresh start.
        self.recorder, window = None, f"{self._exchange.budget.window:,} tokens"
        learnt = f"Its window is {window}" if overflow.window else f"Its window is taken to be {window}"
        self._emit(Notice(f"The server found the request too long. {learnt}.", "", "warning"))

    async def _seal(self, reply: Reply) -> None:
        recorder, reply_id = self.recorder, self._reply_id
        self.recorder, self._reply_id = None, new_id()
        await self._journal.seal(reply_id, reply, recorder.waste() if recorder else (), self._emit)

    async def _keep_saving(self, recorder: ReplyRecorder) -> None:
        saved = None
        while True:
            started = time.monotonic()
            if recorder.changes != saved:
                saved = recorder.changes
                await self._journal.save_pending(Entry(recorder.reply(), self._journal.leaf, self._reply_id))
            await asyncio.sleep(_SECONDS_BETWEEN_SAVES - (time.monotonic() - started))
