"""The commands for documents. Their work is imported when one is first run."""

from tuffy_tui.app.commands.command import Command
from tuffy_tui.app.commands.context import CommandContext


async def docs(context: CommandContext, argument: str) -> None:
    from tuffy_tui.app.commands import document_actions

    await document_actions.run(context, argument)


async def source(context: CommandContext, number: str) -> None:
    from tuffy_tui.app.commands import document_actions

    await document_actions.show_source(context, number)


def _choices(context: CommandContext) -> list[str]:
    names = [each.name for each in context.chat.services.document_sets.collections]
    return ["add", "search", "all", *(f"{verb} {name}" for verb in ("remove", "rebuild") for name in names)]


COMMANDS = (
    Command(
        "docs",
        "Choose which documents this chat searches, or keep a folder indexed",
        docs,
        argument="add FOLDER|search WORDS|all|remove NAME",
        choices=_choices,
    ),
    Command("source", "Open a passage of an answer in its surroundings", source, argument="N"),
)
