"""What a model is sent: a pure function of a branch of history and the model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from tuffy_tui.context import repair
from tuffy_tui.core.entries import Compaction, Entry, Prompt, Reply, Retried, Setup, Think, Unsigned
from tuffy_tui.core.messages import Message, Request, ToolResult
from tuffy_tui.core.presets import EFFORTS

B = TypeVar("B")
_SUMMARY_ASKED = "Summarise our conversation so far."


class Said(NamedTuple):
    """A message in the context, and the last entry that it comes from."""

    entry: str
    message: Message


@dataclass(frozen=True)
class Conversation:
    setup: Setup
    summary: str = ""
    said: tuple[Said, ...] = ()
    think: str = "default"

    def with_only(self, said: Sequence[Said]) -> "Conversation":
        return replace(self, said=tuple(said))

    def in_plain_words(self) -> "Conversation":
        """With no tools, and calls and results told as text, which any model takes and which can be cut anywhere."""
        said = tuple(Said(each.entry, repair.in_plain_words(each.message)) for each in self.said)
        return replace(self, setup=replace(self.setup, tools=()), said=said)

    def request(self) -> Request:
        """One system message, then roles that alternate from user to user or results, which every template accepts."""
        messages = [Message("system", self.setup.system), Message("user", _SUMMARY_ASKED if self.summary else "")]
        if self.summary:
            # A turn of its own: inside the user's message, a small model takes it for a format to answer in.
            messages.append(Message("assistant", self.summary))
        for _, said in self.said:
            message, last = said if self.setup.tools else repair.in_plain_words(said), messages[-1]
            if message.role == last.role:
                joined = _joined(last.text, message.text)
                messages[-1] = replace(message, text=joined, images=last.images + message.images, native="")
            else:
                messages.append(message)
        if messages[-1].role == "assistant":
            messages.append(Message("user"))
        think = None if self.think == "default" else self.think != "off"
        effort = self.think if self.think in EFFORTS else None
        return Request(tuple(messages), self.setup.date, think=think, effort=effort, tools=self.setup.tools)


def _joined(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))


def latest(kind: type[B], entries: Sequence[Entry]) -> B | None:
    return next((entry.body for entry in reversed(entries) if isinstance(entry.body, kind)), None)


def think_setting(entries: Sequence[Entry]) -> str:
    return (latest(Think, entries) or Think("default")).setting


def in_context(entries: Sequence[Entry]) -> tuple[str, Sequence[Entry]]:
    """The summary in force, and the entries that it does not stand for."""
    places = {entry.id: place for place, entry in enumerate(entries)}
    for entry in reversed(entries):
        if isinstance(entry.body, Compaction):
            # If the entry that it names was damaged, it stands for all before it.
            return entry.body.summary, entries[places.get(entry.body.through, places[entry.id]) + 1 :]
    return "", entries


def conversation_of(entries: Sequence[Entry], origin: str, *, sees_images: bool = True) -> Conversation:
    """The branch must hold a setup."""
    setup = latest(Setup, entries)
    assert setup
    summary, kept = in_context(entries)
    kept = _without_withdrawn(kept)

    # A note about a switch has done its work once it is answered, but can go only when the cache breaks anyway.
    compacted = max((place for place, entry in enumerate(kept) if isinstance(entry.body, Compaction)), default=0)
    answered = max((place for place, entry in enumerate(kept[:compacted]) if _is_answer(entry)), default=0)
    unsigned = max((place for place, entry in enumerate(kept) if entry.body == Unsigned(origin)), default=0)
    said: list[Said] = []
    unanswered: Prompt | None = None
    for place, entry in enumerate(kept):
        match body := entry.body:
            case Prompt():
                if unanswered and unanswered.text == body.text:  # Sent again after a failure or a stop.
                    body = replace(body, notes=body.notes or unanswered.notes)
                    said.pop()
                notes = [note.text for note in body.notes if note.kind != "switch" or place >= answered]
                said.append(Said(entry.id, Message("user", _joined(*notes, body.text))))
                unanswered = body
            case Reply() if _is_answer(entry):
                unanswered = None
                results = _results_after(kept, place) if body.calls else []
                is_own = body.origin == origin and place >= unsigned
                step = repair.step(entry.id, body, [result for _, result in results], is_own, sees_images)
                said += map(Said, (entry.id, results[-1][0] if results else entry.id), step)
    return Conversation(setup, summary, tuple(said), think_setting(entries))


def _without_withdrawn(entries: Sequence[Entry]) -> list[Entry]:
    """A reply that is tried again comes back if the new attempt ends with nothing."""
    withdrawn: set[str] = set()
    standing = set_aside = ""
    for entry in entries:
        match entry.body:
            case Prompt():
                standing = set_aside = ""
            case Retried():
                standing, set_aside = "", standing or set_aside
                withdrawn.add(set_aside)
            case Reply(calls=calls) if _is_answer(entry):
                standing, set_aside = "" if calls else entry.id, ""
            case Reply():
                standing, set_aside = set_aside, ""
                withdrawn.discard(standing)
    return [entry for entry in entries if entry.id not in withdrawn]


def _results_after(entries: Sequence[Entry], place: int) -> list[tuple[str, ToolResult]]:
    results = []
    for later in range(place + 1, len(entries)):
        if isinstance(body := entries[later].body, Prompt | Reply):
            break
        if isinstance(body, ToolResult):
            results.append((entries[later].id, body))
    return results


def _is_answer(entry: Entry) -> bool:
    return isinstance(entry.body, Reply) and bool(entry.body.text.strip() or entry.body.calls)
