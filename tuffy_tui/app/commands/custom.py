"""The commands that are not built in: the user's files, skills, and the prompts of MCP servers."""

from collections.abc import Container
from functools import partial

from tuffy_tui.agent.config import ChatConfig
from tuffy_tui.app.chat import Chat
from tuffy_tui.app.commands.command import ALIASES, Command
from tuffy_tui.app.commands.context import CommandContext
from tuffy_tui.core.attachments import split
from tuffy_tui.text.formatting import printable
from tuffy_tui.tools.mcp.hub import McpHub
from tuffy_tui.tools.mcp.prompts import ServerPrompt
from tuffy_tui.workspace.types import CommandFile

Source = CommandFile | ServerPrompt


def sources_of(config: ChatConfig, hub: McpHub) -> list[Source]:
    """What a chat's custom commands come from. Of two with one name, the first has the right to it."""
    return [*sorted(config.workspace.commands.values(), key=lambda each: (each.kind, each.name)), *hub.prompts]


def custom_commands(chat: Chat, built_in: Container[str]) -> dict[str, Command[CommandContext]]:
    """A chat's custom commands. One whose name is taken gets its kind in front, as in `my:help`."""
    commands: dict[str, Command[CommandContext]] = {}
    for source in sources_of(chat.config, chat.project.mcp):
        is_taken = source.name in built_in or source.name in ALIASES or source.name in commands
        name = f"{source.kind}:{source.name}" if is_taken else source.name
        run = partial(_submit, source, name)
        commands[name] = Command(name, source.description, run, argument=printable(source.hint), is_custom=True)
    return commands


async def _submit(source: Source, name: str, context: CommandContext, argument: str) -> None:
    chat, line = context.chat, f"/{name} {argument}".rstrip()
    chat.require_current()
    typed = context.front_end.with_attachments(line)
    chat.queue_deferred_model()
    chat.enqueue(line, partial(_send, chat, source, argument, typed), is_a_turn=True, text=typed)
    context.front_end.follow_reply()


async def _send(chat: Chat, source: Source, argument: str, typed: str) -> None:
    """Expand the command and send it. If no turn starts, what was `typed` goes back to the draft."""
    from tuffy_tui.app.command_expansion import Expansion

    expansion = Expansion(source, argument, chat.agent, chat.services, chat.emit, awaits_choice=chat.awaits_choice)
    before = chat.provider
    message = model = ""

    async def expand() -> None:
        nonlocal message, model
        if model := await expansion.model(chat.models):
            chat.require_one_model(f"/{source.name}")
        message = await expansion.message(split(typed)[0])

    try:
        with chat.draft.preparing(typed):
            if await chat.agent.perform(expand):
                await chat.send_now(message, "" if before and model == before.id else model)
    finally:
        if before and chat.provider and chat.provider.id != before.id and not chat.next_model:
            chat.switch(before.id)
