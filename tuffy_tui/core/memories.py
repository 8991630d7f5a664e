"""A fact or an episode in long-term memory."""

from typing import Literal, NamedTuple

Kind = Literal["fact", "turn", "summary"]
Source = Literal["user", "tool", "approved", "noticed", "chat"]

LASTING = "- (about the user) "
"""How the line of a lasting fact starts among a `Recalled` entry's memories. Such an entry has no other lines."""


class FactVersion(NamedTuple):
    """An earlier version of a fact, which held from `updated` on."""

    text: str
    value: str
    source: str
    session: str
    entry: str
    updated: float


class Memory(NamedTuple):
    """A fact or an episode. `folder` is empty for a global fact. `entry` is the message that it came from, if any.

    Two memories with the same `key` and folder are about the same thing. `value` is the part of a fact that can change.
    """

    id: str
    kind: Kind
    folder: str
    key: str
    value: str
    text: str
    source: Source
    session: str
    entry: str
    created: float
    updated: float
    history: tuple[FactVersion, ...] = ()

    @property
    def as_earlier(self) -> FactVersion:
        return FactVersion(self.text, self.value, self.source, self.session, self.entry, self.updated)
