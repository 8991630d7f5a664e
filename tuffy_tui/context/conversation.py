"""What a model is sent: a pure function of a branch of history and the model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tuffy_tui.core.entries import Compaction, Entry, Prompt, Reply, Setup
from tuffy_tui.core.messages import Message, Request

_SUMMARY_ASKED = "Summarise our conversation so far."


class Said(NamedTuple):
    """A message in the context, and the entry that it comes from."""

    entry: str
    message: Message


@dataclass(frozen=True)
class Conversation:
    setup: Setup
    summary: str = ""
    said: tuple[Said, ...] = ()

    def with_only(self, said: Sequence[Said]) -> "Conversation":
        return replace(self, said=tuple(said))

    def request(self) -> Request:
        """One system message, then roles that alternate from user to user, which every template accepts."""
        messages = [Message("system", self.setup.system), Message("user", _SUMMARY_ASKED if self.summary else "")]
        if self.summary:
            # A turn of its own: inside the user's message, a small model takes it for a format to answer in.
            messages.append(Message("assistant", self.summary))
        for message in (*(said.message for said in self.said), Message("user", "")):
            if message.role == messages[-1].role:
                messages[-1] = replace(message, text=_joined(messages[-1].text, message.text))
            else:
                messages.append(message)
        return Request(tuple(messages), self.setup.date)


def _joined(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))


def latest_setup(entries: Sequence[Entry]) -> Setup | None:
    return next((entry.body for entry in reversed(entries) if isinstance(entry.body, Setup)), None)


def in_context(entries: Sequence[Entry]) -> tuple[str, Sequence[Entry]]:
    """The summary in force, and the entries that it does not stand for."""
    places = {entry.id: place for place, entry in enumerate(entries)}
    for entry in reversed(entries):
        if isinstance(entry.body, Compaction):
            # If the entry that it names was damaged, it stands for all before it.
            return entry.body.summary, entries[places.get(entry.body.through, places[entry.id]) + 1 :]
    return "", entries


def conversation_of(entries: Sequence[Entry], origin: str) -> Conversation:
    """The branch must hold a setup."""
    setup = latest_setup(entries)
    assert setup
    summary, kept = in_context(entries)
    # A note about a switch has done its work once it is answered, but can go only when the cache breaks anyway.
    compacted = max((place for place, entry in enumerate(kept) if isinstance(entry.body, Compaction)), default=0)
    answered = max((place for place, entry in enumerate(kept[:compacted]) if _is_answer(entry)), default=0)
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
                said.append(Said(entry.id, Message("assistant", body.text, body.reasoning * (body.origin == origin))))
    return Conversation(setup, summary, tuple(said))


def _is_answer(entry: Entry) -> bool:
    return isinstance(entry.body, Reply) and bool(entry.body.text.strip())
