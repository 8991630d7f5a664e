"""The service's main loop. It owns the model lock and a child for each model, and relays requests to them.

A connection starts with `hello`. After `start` or `attach` it belongs to one model, and an op that is not handled here
goes to that child. Beside answers, such a connection can get `{taken}` when another uses the cache, and `{ending}`.
"""

import asyncio
import json
import os
import signal
import socket
import time
from collections.abc import Callable, Coroutine
from contextlib import aclosing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from tuffy_tui.core.errors import EngineStoppedError, UnloadedError
from tuffy_tui.engine.channel import LINE_BYTES
from tuffy_tui.engine.lock import Claim, ModelLock, Urgency
from tuffy_tui.engine.process import start_engine_child
from tuffy_tui.engine.protocol import Json
from tuffy_tui.engine.service import sockets
from tuffy_tui.engine.service.hosted_model import HostedModel
from tuffy_tui.engine.service.hosted_recall import HostedRecall
from tuffy_tui.engine.service.peer import Client, Peer

_SECONDS_BETWEEN_CHECKS = 1
SECONDS_OF_SILENCE = 3  # After which a client that holds the lock counts as suspended.
_SECONDS_IN_USE = 3  # For which a model counts as busy after its last request.
_SECONDS_FOR_AN_OLDER_SERVICE = 12
_UNLOADED = UnloadedError("The model was unloaded to make room for another.")
_STOPPED = EngineStoppedError("The engine was stopped.")

Handler = Callable[..., Coroutine[Any, Any, Json | None]]


class Broker:
    def __init__(self, address: Path, logs: Path) -> None:
        self._address = address
        self._socket = sockets.identity_of(address)
        self._logs = logs
        self._lock = ModelLock()
        self._models: dict[HostedModel, asyncio.Task[None]] = {}  # Each with the task that waits for its end.
        self._recall = HostedRecall(logs)
        self._peers: set[Peer] = set()
        self._changed = asyncio.Event()
        self._is_retired = False  # It serves the clients that it has, and keeps no model for later ones.
        self._is_stopping = False
        self._retiring: asyncio.Task[None]

    async def run(self, listener: socket.socket) -> None:
        """Serve until there is no client and no model."""
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self._begin_stopping)
        self._retiring = asyncio.create_task(asyncio.to_thread(self._retire_others))
        server = await asyncio.start_unix_server(self._serve, sock=listener, limit=LINE_BYTES)
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_SECONDS_BETWEEN_CHECKS):
                    await self._changed.wait()
            self._changed.clear()
            self._is_retired |= sockets.identity_of(self._address) != self._socket
            await self._unload_unused(may_linger=not self._is_retired)
            if not (self._peers or self._models or self._recall.process.pid):
                break
        self._remove_socket()  # While it still listens, since nobody replaces a socket that does.
        server.close()

    def _retire_others(self) -> None:
        """Have the services of other code free what nobody uses, and remove the sockets of those that have died."""
        for address in sockets.addresses_in(self._address.parent):
            with suppress(OSError):
                if address != self._address and sockets.ask(address, "retire", _SECONDS_FOR_AN_OLDER_SERVICE) is None:
                    address.unlink()

    def _remove_socket(self) -> None:
        if sockets.identity_of(self._address) == self._socket:
            with suppress(OSError):
                self._address.unlink()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._peers.add(peer := Peer(writer))
        try:
            if not self._is_stopping and sockets.is_own_user(writer.get_extra_info("socket")):
                async for line in reader:
                    self._handle(peer, json.loads(line))
        except (OSError, ValueError):
            pass  # A client that is killed resets the connection, or cuts a line short.
        finally:
            self._drop(peer)

    def _handle(self, peer: Peer, message: Json) -> None:
        request, op, peer.heard_at = message["id"], message["op"], time.monotonic()
        handlers: dict[str, Handler] = {
            "hello": self._hello,
            "lock": partial(self._hold_lock, request=request),
            "turns": self._set_turns,
            "models": self._list_models,
            "start": self._start,
            "attach": self._attach,
            "describe": self._describe,
            "leave": self._leave,
            "recall": self._recall.call,
            "unload": self._unload,
            "status": self._status,
            "trim": self._trim,
            "retire": self._retire,
            "stop": self._stop,
        }
        if op in handlers:
            task = peer.tasks[request] = asyncio.create_task(handlers[op](peer, **message["args"]))
            task.add_done_callback(partial(peer.answer, request))
        elif op == "cancel" and request in peer.tasks:
            peer.tasks[request].cancel()
        elif model := self._model_of(peer):
            model.relay(peer, message)

    def _drop(self, peer: Peer) -> None:
        self._peers.discard(peer)
        for task in peer.tasks.values():
            task.cancel()
        if model := self._model_of(peer):
            model.detach(peer)
        self._recall.detach(peer)
        if not any(other.client == peer.client for other in self._peers):
            self._lock.set_turns(0, peer.client)
        peer.close()
        self._changed.set()

    def _model_of(self, peer: Peer) -> HostedModel | None:
        return next((model for model in self._models if peer in model.holders), None)

    async def _unload_unused(self, *, may_linger: bool) -> None:
        for model in self._models:
            if not model.is_wanted(may_linger=may_linger):
                model.unload(_UNLOADED)
        await self._recall.unload_if_unused(may_linger=may_linger)

    async def _finish_unloading(self) -> None:
        if ending := [end for model, end in self._models.items() if model.unloading]:
            await asyncio.wait(ending)

    async def _hello(self, peer: Peer, **client: Any) -> None:
        peer.client = Client(**client)

    async def _set_turns(self, peer: Peer, count: int) -> None:
        self._lock.set_turns(count, peer.client)

    async def _hold_lock(self, peer: Peer, request: int, urgency: int, chat: int | None, is_load: bool) -> None:
        """Take the lock for a client, and hold it until the client cancels this request, goes, or is suspended."""
        client = peer.client

        def report(**event: object) -> None:
            peer.send({"id": request, "event": event})

        def preempt(by: Claim) -> None:
            report(preempted_by=by.id if by.client == client else 0)

        level = Urgency(urgency) if client.is_person else min(Urgency(urgency), Urgency.SCRIPT)
        claim = Claim(level, (client, chat) if chat else None, preempt, is_load, client, request)
        async with aclosing(self._lock.queue(claim)) as waits:
            async for wait in waits:
                report(waiting=wait)
        try:
            report(granted=True)
            await self._until_suspended(peer, claim)
        finally:
            self._lock.release()

    async def _until_suspended(self, peer: Peer, claim: Claim) -> None:
        """Return once a client has gone silent, as after Ctrl+Z, and the child has finished any reply for it."""
        while True:
            await asyncio.sleep(SECONDS_OF_SILENCE / 3)
            holders = [(model, each) for model in self._models for each in model.holders if each.client == peer.client]
            if time.monotonic() - max(peer.heard_at, self._lock.granted_at) < SECONDS_OF_SILENCE:
                continue
            if not any(model.holders[each].jobs for model, each in holders):
                return
            if claim.urgency.is_background:
                for model, each in holders:
                    model.cancel_jobs(each)

    async def _start(self, peer: Peer, variables: dict[str, str], cores: list[int]) -> Json:
        model = HostedModel(await start_engine_child(self._logs, os.environ | variables))
        if hasattr(os, "sched_setaffinity"):
            with suppress(OSError):  # The client may be in a container with other cores.
                os.sched_setaffinity(model.child.pid, cores)
        self._models[model] = asyncio.create_task(self._watch(model))
        model.attach(peer)
        return {"pid": model.child.pid}

    async def _watch(self, model: HostedModel) -> None:
        await model.child.ended()
        await model.unload(model.child.exit_error(), saves=False)
        del self._models[model]
        self._changed.set()

    async def _attach(self, peer: Peer, pid: int) -> Json:
        for model in self._models:
            if model.child.pid == pid and model.is_available:
                model.attach(peer)
                return {"pid": pid}
        raise _UNLOADED.with_traceback(None)

    async def _describe(self, peer: Peer, **description: Any) -> None:
        if model := self._model_of(peer):
            model.description = description

    async def _leave(self, peer: Peer, may_linger: bool) -> None:
        if model := self._model_of(peer):
            model.detach(peer)
            if not model.is_wanted(may_linger=may_linger):
                # The last user has had its own time to save.
                model.unload(_UNLOADED, saves=model.last_user is not peer)
                await asyncio.wait([self._models[model]])

    async def _unload(self, _: Peer, pid: int) -> None:
        for model in self._models:
            if model.child.pid == pid:
                model.unload(_UNLOADED)
        await self._finish_unloading()

    async def _list_models(self, peer: Peer) -> Json:
        """The models to share or to unload, the least recently used first. What is on its way out is gone by then."""
        await asyncio.shield(self._retiring)
        await self._finish_unloading()
        asker, now = peer.client, time.monotonic()
        queued = {claim.client for claim in self._lock.waiting if not (claim.urgency.is_background or claim.is_load)}

        def record(model: HostedModel) -> Json:
            others = [each.client for each in model.holders if each.client != asker]
            rivals = [each for each in others if each.is_person >= asker.is_person]
            active = rivals if now - model.used_at < _SECONDS_IN_USE else [each for each in rivals if each in queued]
            return {
                "pid": model.child.pid,
                "description": model.description,
                "own_holders": len(model.holders) - len(others),
                "other_holders": len(others),
                "busy_for": str(active[0]) if active else "",
            }

        loaded = [model for model in self._models if model.description and model.is_available]
        return {"models": [record(model) for model in sorted(loaded, key=lambda model: model.used_at)]}

    async def _status(self, _: Peer) -> Json:
        now, lock = time.monotonic(), self._lock

        def model_record(model: HostedModel) -> Json:
            is_working = any(holder.jobs for holder in model.holders.values())
            return {
                "kind": "chat",
                **{key: model.description.get(key) for key in ("name", "file", "context")},
                "pid": model.child.pid,
                "state": "loading" if not model.description else "working" if is_working else "idle",
                "clients": [client.record for client in dict.fromkeys(each.client for each in model.holders)],
                "idle_seconds": 0 if is_working else round(now - model.used_at),
                "unloads_in_seconds": None if model.holders else max(round(model.kept_until - now), 0),
            }

        def request_record(claim: Claim) -> Json:
            assert isinstance(claim.client, Client)
            work = "background" if claim.urgency.is_background else "load" if claim.is_load else "reply"
            return {**claim.client.record, "work": work, "state": "running" if claim is lock.holder else "waiting"}

        return {
            "pid": os.getpid(),
            "models": [model_record(model) for model in self._models if model.is_available] + self._recall.records(),
            "requests": [request_record(claim) for claim in (lock.holder, *lock.in_order()) if claim],
        }

    async def _trim(self, _: Peer) -> None:
        await self._unload_unused(may_linger=False)
        await self._finish_unloading()

    async def _retire(self, peer: Peer) -> None:
        self._is_retired = True
        await self._trim(peer)

    async def _stop(self, peer: Peer) -> Json:
        status = await self._status(peer)
        self._begin_stopping(spared=peer)
        await self._recall.process.stop()
        await self._finish_unloading()
        return status

    def _begin_stopping(self, spared: Peer | None = None) -> None:
        self._is_stopping = self._is_retired = True
        self._remove_socket()
        for model in self._models:
            model.unload(_STOPPED)
        for peer in self._peers - {spared}:
            peer.close(_STOPPED)
            self._drop(peer)
        self._changed.set()
