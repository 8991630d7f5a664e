"""Choosing which of a repository's files to download."""

from collections.abc import Sequence

from tuffy_tui.models.free_memory import FreeMemory
from tuffy_tui.models.hub_files import Reference, Variant
from tuffy_tui.text.formatting import short_size
from tuffy_tui.ui.tools.dialogs import Choice, MenuDialog


def variants_dialog(source: Reference, variants: Sequence[Variant], room: FreeMemory) -> MenuDialog:
    def choice(variant: Variant) -> Choice:
        notes = (f"{short_size(variant.size):>8}", room.guess(variant.size), "the usual choice" * variant.is_usual)
        detail = " · ".join(filter(None, notes))
        return Choice(
            "●" if variant.is_usual else "↓", variant.choice, detail, f"/get {source._replace(choice=variant.choice)}"
        )

    choices = list(map(choice, variants))
    note = "Fewer bits take less memory and know less. Until a file is here, its fit is a guess from its size."
    return MenuDialog(source.repo, "download", lambda: choices, note)
