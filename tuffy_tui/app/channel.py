"""How one chat's events and questions reach the front end."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from tuffy_tui.app.updates import ApprovalWanted, ChoiceWanted, Deliver, EventBatch, StateChanged, Update
from tuffy_tui.core.approval import Answer, Approval
from tuffy_tui.core.entries import AutoCall, Compaction, Reply
from tuffy_tui.core.events import Compacted, Event, Moved, Notice, Recorded, Result
from tuffy_tui.core.messages import ToolResult

T = TypeVar("T")


class ChatChannel:
    """While its chat is hidden it keeps the unfinished step's events and holds back questions, until it is shown."""

    def __init__(self, deliver: Deliver) -> None:
        self.is_asking = False
        self._deliver = deliver
        self._latest: Update | None = None
        self._unrecorded: list[Event] = []
        self._missed: list[Notice] = []
        self._shown, self._hidden = asyncio.Event(), asyncio.Event()
        self._shown.set()

    @property
    def is_shown(self) -> bool:
        return self._shown.is_set()

    def emit(self, event: Event) -> None:
        if isinstance(event, Notice):
            self._missed += [event] * (not self.is_shown)
        elif isinstance(event, Result) or (
            isinstance(event, Recorded) and isinstance(event.entry.body, Reply | ToolResult | AutoCall | Compaction)
        ):
            self._unrecorded.clear()
        elif not isinstance(event, Recorded | Moved | Compacted):
            self._unrecorded.append(event)
        if self.is_shown:
            self._pass_on(event)

    def post(self, update: Update) -> None:
        self._latest = update
        self._deliver(update)

    def announce_change(self) -> None:
        self.post(StateChanged())

    def hide(self) -> None:
        self._shown.clear()
        self._hidden.set()

    async def choose(self, heading: str, text: str, answers: Sequence[str]) -> str | None:
        return await self._ask(lambda answer: ChoiceWanted(heading, text, answers, answer))

    async def _approve(self, approval: Approval) -> Answer:
        return await self._ask(lambda answer: ApprovalWanted(approval, answer))

    def _catch_up(self) -> None:
        """Pass on what was kept. It follows the update that shows the chat's history."""
        self._hidden.clear()
        self._shown.set()
        for event in (*self._missed, *self._unrecorded):
            self._pass_on(event)
        self._missed.clear()

    def _pass_on(self, event: Event) -> None:
        batch = self._latest
        if not (isinstance(batch, EventBatch) and batch.is_open):
            self.post(batch := EventBatch())
        batch.events.append(event)

    async def _ask(self, question: Callable[[asyncio.Future[T]], Update]) -> T:
        """It is on the screen only while its chat is, so that it cannot be taken for another chat's."""
        self.is_asking = True
        try:
            while True:
                self.announce_change()
                await self._shown.wait()
                answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
                left = asyncio.create_task(self._hidden.wait())
                self.post(question(answer))
                try:
                    either: list[asyncio.Future[Any]] = [answer, left]
                    await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
                finally:
                    left.cancel()
                    answer.cancel()
                if not answer.cancelled():
                    return answer.result()
        finally:
            self.is_asking = False
            self.announce_change()
