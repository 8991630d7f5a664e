"""What a model is sent: a pure function of a branch of history and the model."""

from collections.abc import Container, Sequence
from dataclasses import field, replace
from typing import NamedTuple

from tuffy_tui.config.presets import EFFORTS
from tuffy_tui.context import repair
from tuffy_tui.context.branch import newest_first, places_of
from tuffy_tui.context.documents import retrieved_text
from tuffy_tui.context.images import IN_ITS_PLACE, ImageFilter, last_picture_in, text_and_images
from tuffy_tui.context.lasting_facts import placed_facts
from tuffy_tui.context.prompts import CONTINUE
from tuffy_tui.context.recalled import lasting_facts_in, recalled_text
from tuffy_tui.context.state import in_force, is_answer, latest, pinned, think_setting
from tuffy_tui.core.attachments import split
from tuffy_tui.core.entries import (
    CONTINUE_REPLY,
    Compaction,
    Entry,
    Note,
    Prompt,
    Recalled,
    Reply,
    Retrieved,
    Setup,
    Unseen,
    Unsigned,
)
from tuffy_tui.core.frozen import frozen
from tuffy_tui.core.messages import Message, Request, ToolResult
from tuffy_tui.core.pictures import images_in

_SUMMARY = "[Tuffy's notes on the earlier part of this chat. They are background, and need no answer:]"
_AFTER_SUMMARY = "[End of the notes.]"
# Its answer may be gone, and bare it would read as part of the next request.
_PINNED, _AFTER_PINNED = "[Pinned from earlier. Keep it in mind, but do not answer it again:]", "[End of the pin.]"
_CHARACTERS_TO_CONTINUE_FROM = 600


class ContextMessage(NamedTuple):
    """A message in the context, and the last entry that it comes from. `prompt` is set if it is one."""

    entry: str
    message: Message
    prompt: Prompt | None = None
    is_unfinished: bool = False
    is_only_an_image: bool = False
    passages: int = 0


@frozen
class Conversation:
    """The system prompt, summary and messages in the context. `files` are those put back after the summary."""

    setup: Setup
    summary: str = ""
    said: tuple[ContextMessage, ...] = ()
    think: str = "default"
    files: str = ""
    image_filter: ImageFilter = field(default=ImageFilter(), compare=False, repr=False)
    about_user: str = ""  # It ends the system prompt, so that other chats share all before it.

    @property
    def bare(self) -> "Conversation":
        """Only the system prompt and the tools."""
        return replace(self, summary="", said=(), files="")

    def with_only(self, said: Sequence[ContextMessage]) -> "Conversation":
        return replace(self, said=tuple(said))

    def with_entries(self, ids: Container[str]) -> "Conversation":
        """Only the system prompt, the tools, and the messages that come from those entries."""
        return self.bare.with_only([said for said in self.said if said.entry in ids])

    def in_plain_words(self) -> "Conversation":
        """A copy with no tools, and calls and results as text, which any model takes and can be cut anywhere."""
        said = tuple(each._replace(message=repair.in_plain_words(each.message)) for each in self.said)
        return replace(self, setup=replace(self.setup, tools=()), said=said)

    def messages(self) -> list[Message]:
        """The messages before those of one role are merged, with all their images, which may lack their bytes."""
        return [said.message for said in self.said]

    def request(self) -> Request:
        """One system message, then roles that alternate from user to user or results, which every template accepts."""
        notes = _joined(f"{_SUMMARY}\n{self.summary}", self.files, _AFTER_SUMMARY) if self.summary else ""
        messages = [Message("system", _joined(self.setup.system, self.about_user)), Message("user", notes)]
        for said in self.image_filter.applied(self.messages()):
            message, last = said if self.setup.tools else repair.in_plain_words(said), messages[-1]
            if message.role == last.role:
                joined = _joined(last.text, message.text)
                messages[-1] = replace(message, text=joined, images=last.images + message.images, native="")
            else:
                messages.append(message)
        if len(messages) > 2 and not (messages[1].text or messages[1].images):
            messages[1] = Message("user", "[The start of this chat is left out.]")
        written = messages.pop().text if self.said and self.said[-1].is_unfinished else ""
        if messages[-1].role == "assistant":
            messages.append(Message("user"))
        think = None if self.think == "default" else self.think != "off"
        effort = self.think if self.think in EFFORTS else None
        setup = self.setup
        return Request(
            tuple(messages),
            setup.date,
            think=think,
            effort=effort,
            tools=setup.tools,
            written=written,
            situation=_joined(setup.situation, self.about_user),
        )


def _joined(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))


def _is_a_continue(entry: Entry) -> bool:
    return isinstance(entry.body, Prompt) and entry.body.kind == "continue"


def _resent_notes(first: Prompt, again: Prompt) -> tuple[Note, ...]:
    """The notes of a message that is sent twice. A file that went with the first is not attached again, so it stays."""
    files = (note for note in first.notes if note.kind == "file" and note not in again.notes)
    return (*files, *again.notes) if again.notes else tuple(note for note in first.notes if note.kind != "schema")


def conversation_of(entries: Sequence[Entry], origin: str, image_filter: ImageFilter | None = None) -> Conversation:
    """The conversation that a branch makes for the model `origin`. The branch must hold a setup."""
    setup, state = latest(Setup, entries), in_force(entries)
    assert setup
    files = "\n\n".join(
        f"[The file {file.path}, as it was when the summary was made:]\n{file.text}" for file in state.files
    )
    builder = _MessageBuilder(entries, state, origin)
    image_filter = (image_filter or ImageFilter())._replace(
        refused=builder.refused() if latest(Unseen, entries) else frozenset()
    )
    said = tuple(builder.said())
    return Conversation(setup, state.summary, said, think_setting(entries), files, image_filter, builder.facts.system)


class _MessageBuilder:
    def __init__(self, entries: Sequence[Entry], state: Compaction, origin: str) -> None:
        fixed = {*pinned(entries), *state.held}
        own = next((entry.id for entry in newest_first(entries, Compaction)), "")
        marks = state.cleared_through, state.trimmed_through, state.pictures_through, state.passages_through
        places = places_of(entries, (own, state.through, state.held_picture, *marks, *fixed))
        compacted = places.get(own, 0)
        # If the entry that it names was damaged, it stands for all before it.
        self._start = places.get(state.through, compacted) + 1 if state.through else 0
        self._cleared, self._trimmed, self._pictures_cleared, no_passages = (places.get(mark, -1) for mark in marks)
        self._held, self._pinned_or_held = state.held, fixed
        staying = {*fixed, state.held_picture} if places.get(state.held_picture, -1) > self._pictures_cleared else fixed
        earlier = sorted(place for id, place in places.items() if id in staying and place < self._start)
        self._kept = [(place, entries[place]) for place in (*earlier, *range(self._start, len(entries)))]
        # A note about a switch has done its work once it is answered, but can go only when the cache breaks anyway.
        self._answered = max(
            (place for place, entry in self._kept if place < compacted and is_answer(entry)), default=0
        )
        self._unsigned = max((place for place, entry in self._kept if entry.body == Unsigned(origin)), default=0)
        # A request that is held through a summary keeps its passages, which may lie before the start.
        first = min([self._start, *(places[id] for id in state.held if id in places)])
        later = (entry.body for entry in entries[max(first, no_passages + 1) :])
        self._retrieved = {body.prompt: body for body in later if isinstance(body, Retrieved)}
        self._shown_passages: set[int] = set()
        recalled = (entry.body for _, entry in self._kept if isinstance(entry.body, Recalled))
        self._recalled = {body.prompt: body for body in recalled if not lasting_facts_in(body)}
        self.facts = placed_facts(entries, [entry for _, entry in self._kept])
        self._held_image = next(
            (id for id in state.held if isinstance(entries[places.get(id, 0)].body, ToolResult)), ""
        )
        self._entries, self._origin = entries, origin

    def refused(self) -> frozenset[str]:
        digests: set[str] = set()
        for _, entry in self._kept:
            if isinstance(entry.body, Unseen) and entry.body.origin == self._origin:
                digests.update(entry.body.digests)
            elif digests and isinstance(entry.body, Prompt):
                digests.difference_update(image.digest for image in images_in(entry.body.text))
        return frozenset(digests)

    def said(self) -> list[ContextMessage]:
        said: list[ContextMessage] = []
        unanswered: Prompt | None = None
        for index, (place, entry) in enumerate(self._kept):
            ending = self._summarised_ending(place) if _is_a_continue(entry) else None
            if ending and all(each.entry != ending.entry for each in said):
                said.append(ending)
                unanswered = None
            match body := entry.body:
                case Prompt() if body == CONTINUE_REPLY:
                    if said and said[-1].message.role == "assistant":
                        said[-1] = said[-1]._replace(is_unfinished=True)
                case Prompt() if place < self._start and entry.id not in self._pinned_or_held:
                    unanswered, (text, images) = None, last_picture_in(body.text)
                    said.append(ContextMessage(entry.id, Message("user", text, images=images), is_only_an_image=True))
                case Prompt():
                    if unanswered and unanswered.text == body.text:  # Sent again after a failure or a stop.
                        body = replace(body, notes=_resent_notes(unanswered, body))
                        dropped = self._retrieved.get(said.pop().entry, Retrieved(""))
                        self._shown_passages -= {each.number for each in dropped.passages}
                    passages = len(self._retrieved[entry.id].passages) if entry.id in self._retrieved else 0
                    message = self._message_of(body, place, entry.id)
                    said.append(ContextMessage(entry.id, message, body, passages=passages))
                    unanswered = body if place >= self._start else None
                case Reply() if is_answer(entry):
                    unanswered = None
                    first, *results = self._step(index, body)
                    if said and said[-1].is_unfinished:
                        whole = said.pop().message.text + first.message.text
                        first = first._replace(message=replace(first.message, text=whole, native=""))
                    said += [first, *results]
                case ToolResult() if place < self._start:
                    unanswered = None
                    said += self._image(entry.id, body)
        if said and said[-1].is_unfinished and not self._origin.startswith("local:"):  # A server has to be asked.
            said.append(ContextMessage(said[-1].entry, Message("user", CONTINUE)))
        return said

    def _summarised_ending(self, place: int) -> ContextMessage | None:
        """The last words of the reply that the entry at `place` continues, if the reply has left the context."""
        text, last = "", ""
        for at in reversed(range(place)):
            entry = self._entries[at]
            if isinstance(entry.body, Reply) and is_answer(entry) and not entry.body.calls:
                if not last and (at >= self._start or entry.id in self._pinned_or_held):
                    return None
                text, last = entry.body.text + text, last or entry.id
            elif is_answer(entry) or (isinstance(entry.body, Prompt) and not _is_a_continue(entry)):
                break
        ending = text if len(text) <= _CHARACTERS_TO_CONTINUE_FROM else f"…{text[-_CHARACTERS_TO_CONTINUE_FROM:]}"
        return ContextMessage(last, Message("assistant", ending)) if last else None

    def _message_of(self, prompt: Prompt, place: int, entry: str) -> Message:
        text, images = text_and_images(prompt.sent_text)
        if images and place <= self._pictures_cleared and entry not in self._pinned_or_held:
            text, images = f"{text}\n{IN_ITS_PLACE['older']}", ()
        shown = [note for note in prompt.notes if note.kind != "switch" or place >= self._answered]
        notes = [note.text for note in shown if note.kind != "schema"]
        schema = _joined(*(note.text for note in shown if note.kind == "schema"))  # It comes last, next to the answer.
        if place < self._start and entry not in self._held:
            return Message("user", f"{_PINNED}\n{text}\n{_AFTER_PINNED}", images=images)
        notes.append(self.facts.notes.get(entry, ""))
        recalled, passages = self._recalled.get(entry), ""
        if retrieved := self._retrieved.get(entry):
            question = split(prompt.sent_text)[1].strip()
            passages = retrieved_text(retrieved, question, self._shown_passages, asks_to_cite=not schema)
            self._shown_passages.update(each.number for each in retrieved.passages)
        text = _joined(*notes, text, passages, recalled_text(recalled) if recalled else "", schema)
        return Message("user", text, images=images)

    def _step(self, index: int, reply: Reply) -> list[ContextMessage]:
        place, entry = self._kept[index]
        found = self._results_after(index) if reply.calls else []
        last = found[-1][1] if found else entry.id
        if reply.calls and place <= self._trimmed:
            images = [said for _, id, result in found if id == self._held_image for said in self._image(last, result)]
            return [ContextMessage(last, repair.cleared_step(reply, [result for _, _, result in found])), *images]
        results = [
            repair.cleared_result(result, keeps_images=id == self._held_image) if at <= self._cleared else result
            for at, id, result in found
        ]
        is_own = reply.origin == self._origin and place >= self._unsigned
        return list(map(ContextMessage, (entry.id, last), repair.step(entry.id, reply, results, is_own)))

    def _image(self, entry: str, result: ToolResult) -> list[ContextMessage]:
        message = Message("user", f"[The latest image, from {result.name}]", images=result.images)
        return [ContextMessage(entry, message, is_only_an_image=True)]

    def _results_after(self, index: int) -> list[tuple[int, str, ToolResult]]:
        results = []
        for later in range(index + 1, len(self._kept)):
            place, entry = self._kept[later]
            if isinstance(entry.body, Prompt | Reply):
                break
            if isinstance(entry.body, ToolResult):
                results.append((place, entry.id, entry.body))
        return results
