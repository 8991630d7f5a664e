"""A model in the service: its child process, and the connections that share it."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field

from tuffy_tui.core.errors import TuffyError
from tuffy_tui.engine.process import ChildProcess
from tuffy_tui.engine.protocol import Json
from tuffy_tui.engine.service.peer import Peer

_SECONDS_TO_SAVE = 10  # What is written by then is kept.
_USING_THE_CACHE = ("generate", "read_ahead")


@dataclass
class _Holder:
    jobs: dict[int, int] = field(default_factory=dict)  # From the client's request ids to the child's.
    pictures: list[str] = field(default_factory=list)


class HostedModel:
    """Relays requests to a child. `description` comes from the client that loaded it, and is empty until then."""

    def __init__(self, child: ChildProcess) -> None:
        self.child = child
        self.description: Json = {}
        self.holders: dict[Peer, _Holder] = {}
        self.used_at = time.monotonic()
        self.kept_until = 0.0
        self.unloading: asyncio.Task[None] | None = None
        self.last_user: Peer | None = None

    @property
    def is_available(self) -> bool:
        return self.child.is_alive and not self.unloading

    def is_wanted(self, *, may_linger: bool) -> bool:
        return bool(self.holders) or (may_linger and time.monotonic() < self.kept_until)

    def attach(self, peer: Peer) -> None:
        self.holders[peer] = _Holder()
        self.used_at = time.monotonic()

    def detach(self, peer: Peer) -> None:
        self.cancel_jobs(peer)
        del self.holders[peer]
        self.kept_until = max(self.kept_until, time.monotonic() + peer.client.seconds_kept) if self.description else 0

    def cancel_jobs(self, peer: Peer) -> None:
        for job in self.holders[peer].jobs.values():
            self.child.cancel(job)

    def relay(self, peer: Peer, message: Json) -> None:
        holder, request, op = self.holders[peer], message["id"], message["op"]
        if op == "cancel":
            self.child.cancel(holder.jobs.get(request, 0), graceful=message["graceful"])
        elif op == "hurry":
            self.child.hurry(holder.jobs.get(request, 0))
        elif op == "save" and self.last_user is not peer:  # The child saved that cache when it changed hands.
            peer.send({"id": request, "done": {"is_whole": False}})
        else:
            self._forward(peer, message)

    def unload(self, why: TuffyError, *, saves: bool = True) -> "asyncio.Task[None]":
        """Drop the holders, telling them `why`, then save the cache and end the child."""
        for peer in list(self.holders):
            self.detach(peer)
            peer.close(why)
        self.unloading = self.unloading or asyncio.create_task(self._end(saves=saves))
        return self.unloading

    def _forward(self, peer: Peer, message: Json) -> None:
        holder, request, args = self.holders[peer], message["id"], message["args"]
        if message["op"] == "picture":  # The child forgets the pictures that are not named.
            holder.pictures = args["keep"]
            args["keep"] = [key for each in self.holders.values() for key in each.pictures]
        elif message["op"] in _USING_THE_CACHE:
            if self.last_user and self.last_user is not peer:
                self.last_user.send({"taken": True})
            self.last_user = peer

        def receive(answer: Json | None) -> None:
            self.used_at = time.monotonic()
            if not answer or "event" not in answer:
                holder.jobs.pop(request, None)
            if answer:
                peer.send(answer | {"id": request})

        if job := self.child.send(message["op"], args, receive, at_once=message["at_once"]):
            holder.jobs[request] = job

    async def _end(self, *, saves: bool) -> None:
        if saves and self.last_user:
            with suppress(TuffyError, TimeoutError):
                async with asyncio.timeout(_SECONDS_TO_SAVE):
                    await self.child.call("save", {})
        await self.child.stop()
