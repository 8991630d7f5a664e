"""The commands that show what a local model considered, and that edit and continue a reply."""

from tuffy_tui.app.commands.command import Command
from tuffy_tui.app.commands.context import CommandContext


async def tokens(context: CommandContext, entry: str) -> None:
    from tuffy_tui.app import token_view

    token_view.switch(context, entry)


async def alternatives(context: CommandContext, argument: str) -> None:
    from tuffy_tui.app import token_view

    token_view.show_or_choose(context, argument)


async def rewrite(context: CommandContext, entry: str) -> None:
    from tuffy_tui.app import rewriting

    rewriting.open_editor(context, entry)


COMMANDS = (
    Command("tokens", "Tint a local reply's tokens by their probability", tokens, "f9", "ID"),
    Command("alternatives", "See what else a token could have been, and go on from it", alternatives, argument="ID"),
    Command("rewrite", "Edit a reply, and have the model continue it", rewrite, argument="ID"),
)
