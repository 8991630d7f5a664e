"""Turning history and live events into the transcript's items."""

import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING

from tuffy_tui.config import chat_settings
from tuffy_tui.context.branch import Branch, newest_first, places_of
from tuffy_tui.context.state import in_force, out_of_context, pinned
from tuffy_tui.context.tree import Fork, forks_of, is_message, last_message, open_end
from tuffy_tui.core.entries import (
    CONTINUE_REPLY,
    AutoCall,
    Body,
    Compaction,
    Entry,
    OwnSettings,
    Pinned,
    Prompt,
    Reply,
    Setup,
)
from tuffy_tui.core.events import (
    Event,
    Moved,
    Notice,
    ReasoningDelta,
    Recorded,
    Restarted,
    Result,
    Retry,
    Scored,
    Summarising,
    TextDelta,
    TextWasReasoning,
    ToolCalled,
    ToolOutput,
)
from tuffy_tui.core.gc_control import gc_paused
from tuffy_tui.core.messages import ToolCall, ToolResult
from tuffy_tui.core.token_log import TokenLog
from tuffy_tui.text.formatting import counted
from tuffy_tui.ui.transcript.illustrated import PreviewSource
from tuffy_tui.ui.transcript.items import FoldItem, Greeting, Item, NoticeItem, ReplyItem, WelcomeItem
from tuffy_tui.ui.transcript.notes import SettingItem, note_for, redo_note, replaces
from tuffy_tui.ui.transcript.prompt_item import PromptItem
from tuffy_tui.ui.transcript.token_item import TokenReplyItem
from tuffy_tui.ui.transcript.tool_items import ToolItem
from tuffy_tui.ui.transcript.widget import Transcript

if TYPE_CHECKING:
    from tuffy_tui.ui.pictures.previews import Previews

_MOST_IN_FLIGHT = 8
_EDIT, _REVERT = ("edit", "/summary"), ("revert", "/summary revert")
_MOST_OF_THE_TIME_SPENT_DRAWING = 0.25


class Feed:
    def __init__(
        self, transcript: Transcript, folder: str, *, unfold_reasoning: bool, is_compared: bool = False
    ) -> None:
        """A side that `is_compared` has no welcome, and its replies have no buttons that would move the chat."""
        self._transcript = transcript
        self._folder = folder
        self._unfold_reasoning = unfold_reasoning
        self._is_compared = is_compared
        self._welcome: WelcomeItem | None = None
        self.tokens = TokenLog()
        self._reply: TokenReplyItem | None = None
        self._compaction: FoldItem | None = None
        self._entries = Branch()
        self._others: Sequence[Entry] = ()
        self._fork_after: Entry | None = None  # Only the message that follows this one can have alternatives.
        self._may_fork = False
        self._settings = ""
        self._latest: TokenReplyItem | None = None
        self._unfinished: TokenReplyItem | None = None
        self._retry_notice: NoticeItem | None = None
        self._running: ToolItem | None = None
        self._calls: Sequence[ToolCall] = ()
        self._needs_drawing: Item | None = None
        self._reasoning_since = 0.0
        self._next_draw = 0.0
        self._preview_source: PreviewSource | None = None

    def show_pictures_from(self, previews: "Previews") -> None:
        self._preview_source = PreviewSource(previews, self._transcript.redraw)

    @property
    def last_answer(self) -> str:
        replies = (item.text for item in reversed(self._transcript.items) if isinstance(item, ReplyItem))
        return next(filter(None, replies), "")

    @gc_paused()
    def open(self, entries: Sequence[Entry], others: Sequence[Entry], folder: str = "") -> None:
        """Rebuild the transcript from a branch's `entries`. `others` is the rest of the tree."""
        self._welcome = None if self._is_compared or others or last_message(entries) else WelcomeItem()
        items: list[Item] = [self._welcome] if self._welcome else []
        self._entries, self._others, self._folder = Branch(entries), others, folder or self._folder
        self._latest = self._reply = self._compaction = self._retry_notice = self._running = self._needs_drawing = None
        self._settings, self._unfinished, end = "", None, open_end(entries)
        self._fork_after, self._may_fork = last_message(entries), bool(others)
        for entry in entries:
            body = entry.body
            item = redo_note(body) if entry is end else self._item_for(entry)
            if replaces(item, items):
                items.pop()
            if self._unfinished and isinstance(item, TokenReplyItem):
                item.text, item.earlier = self._unfinished.text + item.text, self._unfinished
                items.remove(self._unfinished)
            self._note_latest(body, item)
            if item:
                # An attribute that is first set after the loop would cost every item a dictionary.
                item.entry, item.is_dimmed, item.is_pinned = entry.id, False, False
                items.append(item)
        self._mark_context(self._entries, items)
        self._mark_forks(items)
        self._transcript.reset(items)

    def toggle_folds(self) -> None:
        self._unfold_reasoning = not self._unfold_reasoning
        for item in self._transcript.items:
            item.is_open = self._unfold_reasoning
        self._transcript.redraw(*self._transcript.items)

    @property
    def is_empty(self) -> bool:
        return self._welcome is not None

    def welcome(self, greeting: Greeting) -> None:
        if self._welcome and self._welcome.greeting != greeting:
            self._welcome.greeting = greeting
            self._transcript.redraw(self._welcome)

    def take(self, event: Event) -> None:
        """Apply an event. Deltas only add to an item's text, and `draw` shows them at the frame rate."""
        if self._retry_notice and isinstance(
            event, TextDelta | ReasoningDelta | Retry | Summarising | Recorded | Result
        ):
            self._end_retry(is_restart=isinstance(event, TextDelta | ReasoningDelta))
        match event:
            case Retry():
                self._retry_notice = NoticeItem(Notice(event.reason, level="warning"))
                self._transcript.add(self._retry_notice)
            case TextDelta() | ReasoningDelta():
                self._grow_reply(event)
            case TextWasReasoning() if reply := self._reply:
                reply.reasoning, reply.text, self._needs_drawing = reply.reasoning + reply.text, "", reply
                reply.drop_rows()
            case Scored(entry, is_live=True):
                self._live_reply().live_entry = entry
            case Restarted(edits):
                self._live_reply().live_edits = edits
            case Scored():
                self._transcript.redraw(*(item for item in self._transcript.items if isinstance(item, ReplyItem)))
            case ToolCalled():
                self._running = self._tool_item(event.name, event.arguments, is_automatic=event.is_automatic)
                self._transcript.add(self._running)
            case ToolOutput(_, text) if self._running:
                self._running.grow(text)
            case Summarising():
                self._summarising(event)
            case Moved(entries, others):
                self.open(entries, others)
            case Recorded(entry) if entry in self._entries[-_MOST_IN_FLIGHT:]:
                self.open(self._entries, self._others)  # It was on its way when the chat came back on the screen.
            case Recorded(entry):
                self._append(entry)
            case Notice():
                self._transcript.add(NoticeItem(event))

    def draw(self) -> None:
        """Redraw the growing item. One that is slow to draw gets fewer frames, so that keys stay quick."""
        self._needs_drawing = self._running or self._needs_drawing  # Its spinner turns.
        if self._needs_drawing and (started := time.monotonic()) >= self._next_draw:
            cpu = time.thread_time()
            self._transcript.redraw(self._needs_drawing)
            self._needs_drawing = None
            self._next_draw = started + (time.thread_time() - cpu) / _MOST_OF_THE_TIME_SPENT_DRAWING

    def _end_retry(self, *, is_restart: bool) -> None:
        """Remove the notice of a retry, and the failed attempt's text once the next attempt has begun."""
        assert self._retry_notice
        self._transcript.discard(self._retry_notice)
        self._retry_notice = None
        if is_restart and self._reply:
            self._transcript.discard(self._reply)
            self._reply = None

    def _append(self, entry: Entry) -> None:
        """Show a new entry. That looks only at the end of the chat, but for the first message on a branch."""
        transcript, body = self._transcript, entry.body
        changes_the_past = is_message(entry) and (self._unfinished or open_end(self._entries))
        start = self._first_affected_by(body) if isinstance(body, Compaction | Pinned) else None
        self._entries.append(entry)
        item = self._show_entry(entry)
        if changes_the_past:
            self.open(self._entries, self._others)
        elif item and self._may_fork:
            transcript.redraw(*self._mark_forks(transcript.items))
            self._may_fork = last_message(self._entries) is self._fork_after
        if start is not None:
            entries = self._entries[start:]
            ids = {"", *(each.id for each in entries)}  # A notice has no entry.
            items = takewhile(lambda each: each.entry in ids, reversed(transcript.items))
            transcript.redraw(*self._mark_context(entries, items))

    def _first_affected_by(self, body: Compaction | Pinned) -> int:
        """The index from which a new compaction or pin can change what is in the context."""
        before = in_force(self._entries)
        others = {body.entry} if isinstance(body, Pinned) else {body.through, *set(body.held) ^ set(before.held)}
        places = places_of(self._entries, ids := {before.through, *others})
        return min(places.get(id, 0) for id in ids)

    def _note_latest(self, body: Body, item: Item | None) -> ReplyItem | None:
        """Keep track of the newest reply, which alone offers a retry. Returns one that has just lost that offer."""
        if not isinstance(body, (Prompt, Reply)):
            return None
        before, self._latest, self._unfinished = self._latest, None, None
        if isinstance(body, Reply) and isinstance(item, TokenReplyItem) and not body.calls:
            self._latest, item.is_latest = item, True
        if before:
            before.is_latest = False
            if isinstance(body, Prompt) and body.kind == "continue":
                before.is_continued, self._unfinished = True, before if body == CONTINUE_REPLY else None
        return before

    def _mark_context(self, entries: Sequence[Entry], items: Iterable[Item]) -> list[Item]:
        """Dim what has left the context, flag pins, and offer to revert the last compaction. Returns changed items."""
        gone, pins, state = {entry.id for entry in out_of_context(entries)}, pinned(entries), in_force(entries)
        revertible = next(newest_first(entries, Compaction)).id if state.through or state.cleared_through else None
        changed = []
        for item in items:
            is_dimmed, is_pinned = item.entry in gone, item.entry in pins
            if item.is_dimmed != is_dimmed or item.is_pinned != is_pinned:
                item.is_dimmed, item.is_pinned = is_dimmed, is_pinned
                changed.append(item)
            if isinstance(item, FoldItem) and (_REVERT in item.buttons or item.entry == revertible):
                buttons = (_EDIT, _REVERT) if state.summary else (_REVERT,)
                item.buttons = buttons if item.entry == revertible else ()
                changed.append(item)
        return changed

    def _mark_forks(self, items: Sequence[Item]) -> list[Item]:
        """Put branch arrows on items, or on the next one if an entry has no item. Returns the changed items."""
        if not (forks := forks_of(self._entries, self._others)):
            return []
        by_entry, changed = {item.entry: item for item in items}, []
        if end := open_end(self._entries):
            forks.pop(end.id, None)  # Nothing has been said on it yet.
        waiting: Fork | None = None
        for entry in self._entries:
            waiting = forks.get(entry.id, waiting)
            if item := by_entry.get(entry.id):
                if item.fork != waiting:
                    item.fork = waiting
                    changed.append(item)
                waiting = None
        return changed

    def _tool_item(self, name: str, arguments: Mapping[str, object], *, is_automatic: bool = False) -> ToolItem:
        if isinstance(path := arguments.get("path"), str) and path.startswith("/"):
            arguments = {**arguments, "path": path.removeprefix(f"{self._folder}/")}
        item = ToolItem(name, arguments, is_open=self._unfold_reasoning, is_automatic=is_automatic)
        item.preview_source = self._preview_source
        return item

    def _reply_item(self, ending: Reply | None) -> TokenReplyItem:
        item = TokenReplyItem(self.tokens, ending, is_open=self._unfold_reasoning)
        item.is_compared = self._is_compared
        return item

    def _grow_reply(self, delta: TextDelta | ReasoningDelta) -> None:
        reply = self._live_reply()
        is_first = not reply.reasoning and reply.text == (reply.earlier.text if reply.earlier else "")
        if isinstance(delta, TextDelta):
            reply.text += delta.text
        else:
            reply.reasoning += delta.text
            reply.reasoning_seconds = time.monotonic() - self._reasoning_since
        if is_first:  # The user has been waiting for this one.
            self.draw()

    def _live_reply(self) -> TokenReplyItem:
        if self._reply is None:
            self._reply = self._reply_item(None)
            self._reasoning_since = time.monotonic()
            if self._unfinished:
                self._reply.text, self._reply.earlier = self._unfinished.text, self._unfinished
                if self._unfinished in reversed(self._transcript.items):  # An earlier attempt may have taken its place.
                    self._transcript.discard(self._unfinished)
            self._transcript.add(self._reply)
        self._needs_drawing = self._reply
        return self._reply

    def _summarising(self, event: Summarising) -> None:
        if self._compaction is None:
            heading = f"Summarising {counted(event.messages, 'message')}: {event.tokens_before:,} → … tokens"
            self._compaction = FoldItem("◆", heading, is_live=True)
            self._transcript.add(self._compaction)
        if event.summary is None:
            item, self._compaction = self._compaction, None
            item.heading, item.text, item.is_live = "No summary was made.", "", False
            self._transcript.redraw(item)
        else:
            self._compaction.text, self._needs_drawing = event.summary, self._compaction

    def _show_entry(self, entry: Entry) -> Item | None:
        transcript, body = self._transcript, entry.body
        if isinstance(body, Reply) and self._reply:
            reply, self._reply = self._reply, None
            if (reply.text, reply.reasoning) == (body.text, body.reasoning):
                reply.ending, reply.entry = body, entry.id
                reply.text, reply.reasoning = body.text, body.reasoning  # So that memory holds one copy.
                self._note_latest(body, reply)
                transcript.redraw(reply)
                return reply
            transcript.discard(reply)  # An earlier attempt had come further.
            self._needs_drawing = None
        if isinstance(body, ToolResult | AutoCall) and self._running:
            call, self._running = self._running, None
            call.finish(body.result if isinstance(body, AutoCall) else body)
            call.entry = entry.id
            transcript.redraw(call)
            return call
        if isinstance(body, Compaction) and self._compaction:
            transcript.discard(self._compaction)
            self._compaction = None
        if self._welcome and isinstance(body, Setup | Prompt):
            transcript.discard(self._welcome)
            self._welcome = None
        item = self._item_for(entry)
        if item and replaces(item, transcript.items):
            item.fork = transcript.items[-1].fork
            transcript.discard(transcript.items[-1])
        if before := self._note_latest(body, item):
            transcript.redraw(before)
        if item:
            item.entry = entry.id
            transcript.add(item)
        return item

    def _item_for(self, entry: Entry) -> Item | None:
        match body := entry.body:
            case Prompt() if not body.is_automatic:
                return PromptItem(body, self._preview_source)
            case Reply():
                self._calls = body.calls
                has_text = body.text and not body.text.isspace()
                is_silent = not (has_text or body.reasoning or body.problem) and body.outcome == "completed"
                is_hidden = is_silent and entry.id not in self.tokens.replies
                return None if is_hidden else self._reply_item(body)
            case ToolResult():
                call = next((each for each in reversed(self._calls) if each.id == body.call_id), None)
                item = self._tool_item(body.name, (call and call.parsed) or {})
                item.finish(body)
                return item
            case AutoCall(made, result):
                item = self._tool_item(made.name, made.parsed or {}, is_automatic=True)
                item.finish(result)
                return item
            case OwnSettings():
                before, self._settings = self._settings, chat_settings.described(chat_settings.values_of(body))
                heading = f"This chat's settings: {self._settings or 'as in config.toml'}"
                return None if before == self._settings else SettingItem("settings", "◇", heading)
        return note_for(body)
