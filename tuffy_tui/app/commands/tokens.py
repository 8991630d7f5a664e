"""The commands that show what a local model considered, and that edit and continue a reply."""

from tuffy_tui.app.commands.command import Command, lazy
from tuffy_tui.app.commands.context import CommandContext

COMMANDS: tuple[Command[CommandContext], ...] = (
    Command("tokens", "Tint a local reply's tokens by their probability", lazy("token_view", "switch"), "f9", "ID"),
    Command(
        "alternatives",
        "See what else a token could have been, and go on from it",
        lazy("token_view", "show_or_choose"),
        argument="ID",
    ),
    Command("rewrite", "Edit a reply, and have the model continue it", lazy("rewriting", "open_editor"), argument="ID"),
)
