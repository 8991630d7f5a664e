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
    """Delivers a chat's updates. While the chat is hidden, it holds back questions and the current step's events."""

    def __init__(self, deliver: Deliver) -> None:
        self.is_asking = False
        self._deliver = deliver
        self._latest: Update | None = None
        self._unrecorded: list[Event] = []
        self._missed_notices: list[Notice] = []
        self._shown, self._hidden = asyncio.Event(), asyncio.Event()
        self._shown.set()

    @property
    def is_shown(self) -> bool:
        return self._shown.is_set()

    def emit(self, event: Event) -> None:
        if isinstance(event, Notice):
            if not self.is_shown:
                self._missed_notices.append(event)
        elif isinstance(event, Result) or (
            isinstance(event, Recorded) and isinstance(event.entry.body, Reply | ToolResult | AutoCall | Compaction)
        ):
            self._unrecorded.clear()
        elif not isinstance(event, Recorded | Moved | Compacted):
            self._unrecorded.append(event)
        if self.is_shown:
            self._add_to_batch(event)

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

    async def approve(self, approval: Approval) -> Answer:
        return await self._ask(lambda answer: ApprovalWanted(approval, answer))

    def _resume_delivery(self) -> None:
        """Deliver what was held back. Call it after the update that shows the chat's history."""
        self._hidden.clear()
        self._shown.set()
        for event in (*self._missed_notices, *self._unrecorded):
            self._add_to_batch(event)
        self._missed_notices.clear()

    def _add_to_batch(self, event: Event) -> None:
        batch = self._latest
        if not (isinstance(batch, EventBatch) and batch.is_open):
            self.post(batch := EventBatch())
        batch.events.append(event)

    async def _ask(self, question: Callable[[asyncio.Future[T]], Update]) -> T:
        """Ask, and wait for the answer. It is withdrawn while the chat is hidden, and asked again on its return."""
        self.is_asking = True
        try:
            while True:
                self.announce_change()
                await self._shown.wait()
                answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
                hidden = asyncio.create_task(self._hidden.wait())
                self.post(question(answer))
                try:
                    either: list[asyncio.Future[Any]] = [answer, hidden]
                    await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
                finally:
                    hidden.cancel()
                    answer.cancel()
                if not answer.cancelled():
                    return answer.result()
        finally:
            self.is_asking = False
            self.announce_change()
