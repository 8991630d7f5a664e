"""A fact or an episode in long-term memory."""

from typing import Literal, NamedTuple

Kind = Literal["fact", "turn", "summary"]


Source = Literal["user", "tool", "approved", "noticed", "chat"]


class Earlier(NamedTuple):
    """What a fact said before, from `updated` on."""

    text: str
    value: str
    source: str
    session: str
    entry: str
    updated: float


class Memory(NamedTuple):
    """`folder` is empty for a fact that holds everywhere. `entry` is the message that it came from, if any.

    Two memories with one `key` and folder are about the same thing. `value` is the part of a fact that can change.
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
    history: tuple[Earlier, ...] = ()

    @property
    def as_earlier(self) -> Earlier:
        return Earlier(self.text, self.value, self.source, self.session, self.entry, self.updated)
