"""One chat's way to the screen. While another chat is shown, it keeps what the user will need on coming back."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from textual.message import Message

from tuffy_tui.core.approval import Answer, Approval
from tuffy_tui.core.entries import AutoCall, Compaction, Reply
from tuffy_tui.core.events import Compacted, Event, Moved, Notice, Recorded, Result
from tuffy_tui.core.messages import ToolResult
from tuffy_tui.ui.messages import ApprovalWanted, Changed, ChoiceWanted, Happened

T = TypeVar("T")


class Outlet:
    def __init__(self, deliver: Callable[[Message], object]) -> None:
        self.is_asking = False
        self._deliver = deliver
        self._latest: Message | None = None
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

    def post(self, message: Message) -> None:
        self._latest = message
        self._deliver(message)

    def announce_change(self) -> None:
        self.post(Changed())

    def hide(self) -> None:
        self._shown.clear()
        self._hidden.set()

    async def choose(self, heading: str, text: str, answers: Sequence[str]) -> str | None:
        return await self._ask(lambda answer: ChoiceWanted(heading, text, answers, answer))

    async def _approve(self, approval: Approval) -> Answer:
        return await self._ask(lambda answer: ApprovalWanted(approval, answer))

    def _catch_up(self) -> None:
        """Follows the message that puts the chat's history on the screen."""
        self._hidden.clear()
        self._shown.set()
        for event in (*self._missed, *self._unrecorded):
            self._pass_on(event)
        self._missed.clear()

    def _pass_on(self, event: Event) -> None:
        batch = self._latest
        if not (isinstance(batch, Happened) and batch.is_open):
            self.post(batch := Happened())
        batch.events.append(event)

    async def _ask(self, question: Callable[[asyncio.Future[T]], Message]) -> T:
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
