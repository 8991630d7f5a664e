"""The commands for documents. Their work is imported when one is first run."""

from tuffy_tui.app.commands.command import Command, lazy
from tuffy_tui.app.commands.context import CommandContext


def _choices(context: CommandContext) -> list[str]:
    names = [each.name for each in context.chat.services.document_sets.collections]
    return ["add", "search", "all", *(f"{verb} {name}" for verb in ("remove", "rebuild") for name in names)]


COMMANDS: tuple[Command[CommandContext], ...] = (
    Command(
        "docs",
        "Choose which documents this chat searches, or keep a folder indexed",
        lazy("commands.document_actions", "run"),
        argument="add FOLDER|search WORDS|all|remove NAME",
        choices=_choices,
    ),
    Command(
        "source",
        "Open a passage of an answer in its surroundings",
        lazy("commands.document_actions", "show_source"),
        argument="N",
    ),
)
