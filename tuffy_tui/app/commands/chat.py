"""The commands for the open chat's reasoning, settings and status."""

from tuffy_tui.agent.model.reasoning import reasoning_state, set_thinking
from tuffy_tui.app.commands.command import Command
from tuffy_tui.app.commands.context import CommandContext
from tuffy_tui.app.commands.reports import status_table
from tuffy_tui.app.commands.views import Choice, Menu
from tuffy_tui.app.jobs import Job
from tuffy_tui.config import chat_settings
from tuffy_tui.config.presets import THINK_SETTINGS
from tuffy_tui.core.errors import UsageError


async def think(context: CommandContext, setting: str) -> None:
    if setting and setting.lower() not in THINK_SETTINGS:
        raise UsageError(f"Reasoning cannot be {setting}.", f"It can be {', '.join(THINK_SETTINGS)}.")
    chat = context.chat

    async def run() -> None:
        provider = await chat.agent.model.ready(chat.emit)
        await set_thinking(chat.history, provider, setting.lower(), chat.emit)
        await chat.remeasure()

    chat.add_job(Job(f"/think {setting}".strip(), run, think=setting.lower()))


async def answer(context: CommandContext, _: str) -> None:
    chat = context.chat
    agents = [chat.agent, *(side.agent for side in chat.comparison.sides)] if chat.comparison else [chat.agent]
    hurried = [agent.answer_now() for agent in agents]
    if not any(hurried):
        context.front_end.toast("The model is not reasoning now.")


async def set_value(context: CommandContext, argument: str) -> None:
    chat, config, own = context.chat, context.chat.config, context.chat.config.own
    name, _, value = argument.lower().replace("=", " ").partition(" ")
    if not name:
        rows = [
            Choice("●" if key in own else "○", key, str(own.get(key, rule.wanted)).lower(), f"/set {key}")
            for key, rule in chat_settings.RULES.items()
        ]
        note = "These are saved with this chat and override config.toml. /set NAME default resets one."
        context.front_end.present(Menu("This chat's settings", "change", lambda: rows, note))
    elif name in chat_settings.RULES and not value:
        chat.draft.put_back(f"/set {name} ")
    else:
        chat_settings.changed(own, name, value.strip())  # Refuse a bad value now, and not after the running turn.

        async def run() -> None:
            config.update(own=chat_settings.changed(config.own, name, value.strip()))
            await chat.history.add(*config.unrecorded(chat.history.entries), emit=chat.emit)
            await chat.apply_settings()

        chat.enqueue(f"/set {argument}", run)


async def status(context: CommandContext, _: str) -> None:
    chat, history = context.chat, context.chat.history
    session = history.info.id if history.is_saved else "not saved yet"
    provider = chat.provider
    think = reasoning_state(history, provider) if provider else ""
    context.front_end.present(status_table(chat.agent.status(), provider, session, think, chat.last_result))


COMMANDS = (
    Command("think", "Switch reasoning on or off", think, argument="EFFORT", choices=lambda _: THINK_SETTINGS),
    Command("answer", "Stop the reasoning and answer now", answer, "f6"),
    Command(
        "set", "Change a setting of this chat", set_value, argument="NAME VALUE", choices=lambda _: chat_settings.RULES
    ),
    Command("status", "Show tokens, times and cost", status),
)
