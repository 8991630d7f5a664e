"""The report of an import: what was added, and what was skipped and why."""

from collections import Counter
from dataclasses import dataclass, field

from tuffy_tui.text.formatting import counted

# By reason: what is counted, and the explanation.
REASONS = {
    "cut": ("file", "cut short; what came before the cut is kept"),
    "unreadable": ("file", "damaged, encrypted or not readable"),
    "too_deep": ("archive", "nested more than three deep"),
    "not_json": ("record", "not valid JSON"),
    "too_large": ("record", "larger than 256 million characters"),
    "not_a_chat": ("record", "neither a chat nor a message"),
    "newer": ("chat", "from a newer Tuffy; update Tuffy to import them"),
    "empty": ("chat", "no messages"),
    "damaged": ("message", "damaged"),
    "unknown": ("message", "a role or a kind of content that Tuffy does not know"),
    "hidden": ("message", "hidden in the app that wrote them"),
    "media": ("attachment", "images, audio and other files are named, but not copied"),
    "picture": ("picture", "damaged, or not in the file"),
    "foreign": ("chat", "not exported from this store, so imported without folder and model"),
    "withheld": ("record", "setups, settings, consents, goals and undo data, which count only in your own file"),
}


@dataclass
class Report:
    """Counts chats as `added`, `updated` with new entries, or `unchanged`. `fraction` is the progress."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    fraction: float = 0.0

    def __add__(self, other: "Report") -> "Report":
        counts = (self.added + other.added, self.updated + other.updated, self.unchanged + other.unchanged)
        return Report(*counts, self.skipped + other.skipped)

    @property
    def chats(self) -> int:
        return self.added + self.updated + self.unchanged

    @property
    def progress(self) -> str:
        return f"{int(100 * self.fraction)}% · {counted(self.chats, 'chat')}"

    @property
    def outcome(self) -> str:
        parts = [f"Imported {counted(self.added, 'chat')}"]
        parts += [f"added to {self.updated:,}"] if self.updated else []
        parts += [f"{self.unchanged:,} already here"] if self.unchanged else []
        return ", ".join(parts) + "."

    @property
    def explanations(self) -> list[str]:
        return [
            f"{'' if reason in ('cut', 'foreign') else 'Skipped '}{counted(count, noun)}: {why}."
            for reason, (noun, why) in REASONS.items()
            if (count := self.skipped[reason])
        ]
