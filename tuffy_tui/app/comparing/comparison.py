"""Two models that answer the same messages, each on a branch of its own, until the user keeps one."""

import asyncio
import random
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from tuffy_tui.agent.compaction.policy import check_message_fits
from tuffy_tui.agent.harness.new_message import entries_to_send
from tuffy_tui.agent.history.branches import ask_again, give_up_retry, go_to, retry_place
from tuffy_tui.agent.model.consent import require_consent
from tuffy_tui.agent.model.images import check_pictures
from tuffy_tui.app.base_chat import BaseChat
from tuffy_tui.app.comparing.blind import Mask
from tuffy_tui.app.comparing.scores import count_win
from tuffy_tui.app.comparing.side import Side
from tuffy_tui.context.documents import attached_by
from tuffy_tui.context.prompts import CONTINUE
from tuffy_tui.context.state import open_goal
from tuffy_tui.core.attachments import merge_messages
from tuffy_tui.core.entries import Body, Prompt
from tuffy_tui.core.errors import StoreError, UsageError
from tuffy_tui.core.events import Event, Notice, Progress
from tuffy_tui.providers.base import Provider
from tuffy_tui.text.formatting import encodable

LETTERS = "AB"


class ComparedModel(NamedTuple):
    id: str
    name: str


class Comparison:
    """Until the first message it only names two models, and the chat is as usual.

    That message is saved in the chat, and `sides` branch from it. The chat then stands still until `end` moves it to
    one of their branches.
    """

    def __init__(self, chat: BaseChat, models: Sequence[ComparedModel], *, is_blind: bool) -> None:
        self.is_blind = is_blind
        self.models = random.sample(models, len(models)) if is_blind else list(models)
        self.sides: list[Side] = []
        self.is_decided = False
        self.kept: Side | None = None
        self._chat = chat
        self._first_entry = 0
        self._why_waiting = ""
        self._work: asyncio.Task[None] | None = None
        self._answers: dict[Side, asyncio.Task[None]] = {}
        self._ending: asyncio.Task[None] | None = None

    @property
    def is_running(self) -> bool:
        return bool(self._work and not self._work.done())

    def name_of(self, place: int) -> str:
        return "Hidden model" if self.is_blind else self.models[place].name

    def state_of(self, place: int) -> list[str]:
        """What a side is doing, and its figures. When blind, it tells only whose turn it is."""
        if not self.sides:
            return ["Getting ready" if self.is_running else "Answers your next message"]
        side = self.sides[place]
        if not self.is_blind:
            return list(filter(None, [side.activity, *side.figures()]))
        if not self.is_busy(place):
            return ["Its name and figures follow your choice"]
        if not self._why_waiting:
            return ["Answering, at the pace of the slower model"]
        return [self._why_waiting if side.activity == self._why_waiting else "Answering"]

    def is_busy(self, place: int) -> bool:
        is_in_step = self.is_blind and not self._why_waiting
        return self.is_running if is_in_step or not self.sides else bool(self.sides[place].activity)

    def can_keep(self, place: int) -> bool:
        if not self.sides or self.is_decided or (self.is_blind and self.is_running):
            return False
        return self.sides[place].has_answer or bool(self.sides[place].activity)

    async def ask(self, text: str | None, goal: str, on_saved: Callable[[], None]) -> None:
        """Send `text` to both models, or with `None` ask the last message again. `on_saved` says that it is on disk."""
        if goal or open_goal(self._chat.history.entries):
            raise UsageError("Models cannot be compared under a goal.", "/goal clear or /compare off ends one of them.")
        if text == CONTINUE and not self.sides:
            raise UsageError("Only one model has an answer to continue.", "/compare off ends the comparison.")
        self._work = work = asyncio.create_task(self._ask(text and encodable(text), on_saved))
        try:
            await asyncio.wait([work])
        finally:
            self.stop()
        if not work.cancelled():
            work.result()

    def stop(self) -> None:
        """Stop both models. What they have written stays, to choose from."""
        if self._work and all(task.done() for task in self._answers.values()):
            self._work.cancel()
        for side in self._answers:
            self._stop(side)

    def decide(self, place: int | None) -> None:
        """Keep that side's answer, which may still finish. With `None`, neither wins."""
        if place is None:
            self.stop()
        elif not self.can_keep(place):
            is_early = self.is_running or not self.sides
            why = "The answers are not written yet." if is_early else f"{LETTERS[place]} has no answer."
            raise UsageError(why, "/compare off ends the comparison.")
        else:
            self.kept = self.sides[place]
            self._stop(self._rival_of(self.kept))
        self.is_decided = True

    async def rest(self) -> None:
        """Unload the local models, which load again for the next message."""
        for side in self.sides:
            await side.agent.model.rest()

    async def end(self) -> None:
        """Move the chat to the kept branch and its model. It finishes even if its caller is cancelled."""
        self._ending = self._ending or asyncio.create_task(self._end())
        await asyncio.shield(self._ending)

    async def _ask(self, text: str | None, on_saved: Callable[[], None]) -> None:
        if not self.sides:
            await self._begin(text, on_saved)
            asked, text = self.sides, None
        elif text and text != CONTINUE:
            asked = self.sides
            for side in asked:
                side.unsent = merge_messages(side.unsent, text)
        else:
            on_saved()  # There is nothing to save.
            asked = [side for side in self.sides if not side.is_complete] or self.sides
            for side in asked:
                side.unsent = side.unsent or (text if text and side.has_answer else "")
        try:
            await self._answer_all(asked, on_saved)
        finally:
            # A message that neither model got goes back to the draft, and so must not wait here too.
            is_withdrawn = text == CONTINUE or all(side.unsent.endswith(text or "") for side in self.sides)
            for side in self.sides:
                if text and is_withdrawn:
                    side.unsent = side.unsent.removesuffix(text).rstrip()
                side.publish_answers()

    async def _answer_all(self, asked: Sequence[Side], on_saved: Callable[[], None]) -> None:
        self._chat.emit(Progress("waiting", "the answers"))
        why = self._why_waiting = self._why_in_turns()
        turns = asyncio.Lock() if why else nullcontext()
        async with asyncio.TaskGroup() as group:
            # A loaded model goes first, unless that would tell which one it is.
            for side in asked if self.is_blind else sorted(asked, key=lambda side: not side.provider.is_ready):
                side.activity = why or "Starting"
                side.publish_answers()
                self._answers[side] = task = group.create_task(self._answer(side, turns, on_saved))
                task.add_done_callback(partial(self._note_answered, side))
            self._chat.announce_change()

    async def _answer(self, side: Side, turns: AbstractAsyncContextManager[None], on_saved: Callable[[], None]) -> None:
        async with turns:
            side.activity = "Starting"
            await side.answer(self._rival_of(side).provider, on_saved)

    def _note_answered(self, side: Side, _: object) -> None:
        side.activity = ""
        self._show_in_step()
        self._chat.announce_change()

    def _show_in_step(self) -> None:
        """Let blind answers that are written at once grow equally fast, so that speed does not tell them apart."""
        ready = [len(side.mask.unshown) for side in self.sides if side.mask and side.activity]
        for side in self.sides:
            side.show_text(None if self._why_waiting else min(ready, default=0))

    def _why_in_turns(self) -> str:
        """Why one model waits for the other's whole turn. Queued at the lock, its wait would count as its own time."""
        providers = [side.provider for side in self.sides]
        if all(each.is_local for each in providers):
            return "Waiting, since local models take turns"
        has_cap = any(each.preset.limits.max_cost is not None for each in providers)
        return "Waiting, so that the spending cap holds" if has_cap and all(each.host for each in providers) else ""

    def _stop(self, side: Side) -> None:
        if side.agent.is_working:  # Its turn then ends as usual, with the partial answer saved and shown.
            side.agent.cancel()
        elif (task := self._answers.get(side)) and not task.cancelling():
            task.cancel()

    def _rival_of(self, side: Side) -> Side:
        return self.sides[1 - self.sides.index(side)]

    async def _begin(self, text: str | None, on_saved: Callable[[], None]) -> None:
        """Load both models, and save the message. If either cannot have it, nothing is sent."""
        chat, history, providers = self._chat, self._chat.history, list[Provider]()
        place = retry_place(history) if text is None else len(history.entries)
        try:
            await self._load_both(providers)
            opening = [] if text is None else await self._entries_for(text, providers)
            for provider in providers:
                await require_consent(history, provider, chat.interaction, chat.emit)
        except BaseException:
            await self._unload(providers)
            raise
        history.use_model(history.info.model or (chat.provider or providers[0]).id)
        history.info = replace(history.info, is_scripted=False)
        self._first_entry = len(history.entries)
        try:
            await (history.add(*opening, emit=chat.emit) if opening else ask_again(history, place, chat.emit))
        finally:  # A stop can come while it is being written.
            self._first_entry = min(self._first_entry, len(history.entries))
            names = [name for each in providers for name in (each.name, each.id)]
            questions = asyncio.Lock()
            by_model = dict(zip(self._loading_order(), providers, strict=True))
            self.sides = [
                Side(chat, by_model[each.id], Mask(names) if self.is_blind else None, self._show_in_step, questions)
                for each in self.models
            ]
            on_saved()

    async def _load_both(self, providers: list[Provider]) -> None:
        """Add each model to `providers` as it loads. The chat's own is shared, and so keeps its cache."""
        chat, own = self._chat, self._chat.provider

        async def load(model: str) -> Provider:
            provider = own if own and own.id == model else await chat.agent.model.provider_for(model)
            if not provider.is_ready:
                await provider.load(self._emit, providers[0] if providers else own)
            return provider

        if own and own.id not in (each.id for each in self.models):
            await chat.agent.model.save()
            await chat.agent.model.rest()
        for model in self._loading_order():
            providers.append(await chat.load_or_ask(model, partial(load, model)))

    def _loading_order(self) -> list[str]:
        """The chat's own model first. It is not the order of the sides, which a question or an error would tell."""
        own = self._chat.provider.id if self._chat.provider else ""
        return sorted((each.id for each in self.models), key=lambda model: (model != own, model))

    async def _entries_for(self, text: str, providers: Sequence[Provider]) -> list[Body]:
        """The message as both get it. It is made for the smaller window. Each side adds its own system prompt."""
        smaller, larger = sorted(providers, key=lambda each: (each.window, not each.is_ready))
        if not smaller.is_ready:
            await smaller.load(self._emit, larger)
        chat, builder = self._chat, self._chat.agent.builder_for(smaller)
        prompt = (await entries_to_send(builder, text))[-1]
        assert isinstance(prompt, Prompt)
        prompt = replace(prompt, notes=tuple(note for note in prompt.notes if note.kind not in ("switch", "tools")))
        entries = chat.history.entries
        opening: list[Body] = [*chat.config.unrecorded(entries), prompt, *attached_by(prompt, entries)]
        await check_message_fits(builder, builder.conversation(opening))
        builder = chat.agent.builder_for(larger)
        await check_pictures(builder, builder.conversation(opening))
        return opening

    def _emit(self, event: Event) -> None:
        """Report on loading, with no names if blind."""
        if not self.is_blind:
            self._chat.emit(event)
        elif isinstance(event, Progress):
            self._chat.emit(Progress("loading", "the models"))

    async def _unload(self, providers: Sequence[Provider | None]) -> None:
        for provider in providers:
            if provider and provider is not self._chat.provider:
                await provider.unload()

    async def _end(self) -> None:
        chat, own = self._chat, self._chat.provider
        self.stop()
        if self._work:
            await asyncio.wait([self._work])
        if not self.sides:
            return
        kept = self.kept or max(
            self.sides, key=lambda side: (side.has_answer, bool(side.replies), side.provider is own)
        )
        other = self._rival_of(kept)
        for side in self.sides:
            await side.agent.close()
        chat.agent.model.take_over_from(kept.agent.model)
        chat.history.use_model(kept.provider.id)
        if tips := [entry.id for entry in chat.history.others if entry.id == kept.history.leaf]:
            await go_to(chat.history, tips, chat.emit, keeps_model=False)
            if not kept.has_answer:
                await give_up_retry(chat.history, chat.emit)
        chat.agent.index_for_memory(self._first_entry)
        if self.kept and kept.has_answer and other.has_answer:
            with suppress(StoreError):  # The chat itself reports a store that cannot be written.
                win = partial(count_win, winner=kept.provider.id, loser=other.provider.id)
                await chat.services.store(lambda store: store.write(win))
        self.kept = kept
        self._report(kept, other)
        await self._unload(list(dict.fromkeys([other.provider, own])))
        if not kept.provider.is_ready:
            await chat.agent.model.rest()

    def _report(self, kept: Side, other: Side) -> None:
        """Name both models with their figures, and tell what a blind comparison has held back."""
        names = {side: each.name for side, each in zip(self.sides, self.models, strict=True)}

        def line(side: Side) -> str:
            name = f"{LETTERS[self.sides.index(side)]} was {names[side]}"
            problems = [reply.problem for reply in side.replies[-1:] if side is other]
            return " · ".join(filter(None, [name, *side.figures(), *problems]))

        rest = " The other answer stays as a branch." if other.has_answer else ""
        self._chat.emit(Notice(f"The chat goes on with {names[kept]}.{rest}", "\n".join(map(line, self.sides))))
        for side in self.sides:
            for notice in side.hidden_notices:
                self._chat.emit(replace(notice, text=f"{names[side]}: {notice.text}"))
