"""What the editor shows beside a chat's messages: its menus, commands, title and use of the context."""

from collections.abc import Iterable, Iterator
from typing import Any

from acp import schema

from tuffy_tui.acp.commands import commands_of
from tuffy_tui.app.chat import Chat
from tuffy_tui.app.chat_status import chosen_model, reasoning_settings
from tuffy_tui.app.commands.context import CommandContext
from tuffy_tui.app.commands.tools import MODE_MEANINGS
from tuffy_tui.core.session_info import shown_title

MODE, MODEL, REASONING = "mode", "model", "thought_level"  # Each is an option's id, and also its category.
NO_MODEL = "(none)"
Option = schema.SessionConfigOptionSelect | schema.SessionConfigOptionBoolean


def modes(chat: Chat) -> schema.SessionModeState:
    """The permission modes, for an editor that knows no options."""
    available = [
        schema.SessionMode(id=id, name=id.capitalize(), description=text) for id, text in MODE_MEANINGS.items()
    ]
    return schema.SessionModeState(current_mode_id=chat.config.mode, available_modes=available)


def options(chat: Chat) -> list[Option]:
    listings = (*chat.models.listings, *chat.services.remote_models.listings)
    models = {each.id: (each.id, each.name, each.summary) for each in listings}
    model = chosen_model(chat) or NO_MODEL
    models.setdefault(model, (model, "No model" if model == NO_MODEL else model, ""))
    permissions = ((id, id.capitalize(), text) for id, text in MODE_MEANINGS.items())
    found = [_menu(MODE, "Permissions", chat.config.mode, permissions), _menu(MODEL, "Model", model, models.values())]
    setting, settings = reasoning_settings(chat)
    if settings:
        found.append(_menu(REASONING, "Reasoning", setting, ((each, each.capitalize(), "") for each in settings)))
    return found


def values_of(chat: Chat, option: str) -> list[str]:
    menus = (each for each in options(chat) if isinstance(each, schema.SessionConfigOptionSelect) and each.id == option)
    return [row.value for menu in menus for row in menu.options if isinstance(row, schema.SessionConfigSelectOption)]


def updates(context: CommandContext) -> Iterator[Any]:
    """One update of each kind, for the state as it is now."""
    chat, status = context.chat, context.chat.agent.status()
    commands = [
        schema.AvailableCommand(
            name=each.name,
            description=each.help,
            input=schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=each.argument))
            if each.argument
            else None,
        )
        for each in commands_of(context)
    ]
    yield schema.AvailableCommandsUpdate(available_commands=commands)
    yield schema.CurrentModeUpdate(current_mode_id=chat.config.mode)
    yield schema.ConfigOptionUpdate(config_options=options(chat))
    if chat.history.has_begun:
        yield schema.SessionInfoUpdate(title=shown_title(chat.history.info))
    if status.context.window:
        cost = schema.Cost(amount=status.cost_usd, currency="USD") if status.cost_usd else None
        yield schema.UsageUpdate(used=status.context.used, size=status.context.window, cost=cost)


def _menu(id: str, name: str, current: str, rows: Iterable[tuple[str, str, str]]) -> Option:
    choices = [
        schema.SessionConfigSelectOption(value=value, name=label, description=text or None)
        for value, label, text in rows
    ]
    return schema.SessionConfigOptionSelect(id=id, category=id, name=name, current_value=current, options=choices)
