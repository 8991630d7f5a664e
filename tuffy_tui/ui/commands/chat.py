"""The commands for the open chat and the screen."""

import asyncio
import re
from typing import TYPE_CHECKING

from tuffy_tui.agent import own_settings
from tuffy_tui.agent.thinking import THINK_SETTINGS, reasoning_state, set_thinking
from tuffy_tui.core.errors import UsageError
from tuffy_tui.text.formatting import counted
from tuffy_tui.ui.commands.command import Command

if TYPE_CHECKING:
    from tuffy_tui.ui.screen import ChatScreen


async def think(screen: "ChatScreen", setting: str) -> None:
    if setting and setting.lower() not in THINK_SETTINGS:
        raise UsageError(f"Reasoning cannot be {setting}.", f"It can be {', '.join(THINK_SETTINGS)}.")
    conductor = screen.conductor

    async def run() -> None:
        provider = await conductor.runtime.slot.ready(conductor.emit)
        await set_thinking(conductor.journal, provider, setting.lower(), conductor.emit)
        await conductor.remeasure()

    conductor.enqueue(f"/think {setting}".strip(), run)


async def answer(screen: "ChatScreen", _: str) -> None:
    if not screen.conductor.session.answer_now():
        screen.toast("The model is not reasoning now.")


async def set_own(screen: "ChatScreen", argument: str) -> None:
    from tuffy_tui.ui.tools.dialogs import Choice, MenuDialog

    conductor, runtime = screen.conductor, screen.conductor.runtime
    name, _, value = argument.lower().replace("=", " ").partition(" ")
    if not name:
        rows = [
            Choice(
                "●" if name in runtime.own else "○",
                name,
                str(runtime.own.get(name, rule.wanted)).lower(),
                f"/set {name}",
            )
            for name, rule in own_settings.RULES.items()
        ]
        note = "These are saved with this chat, over config.toml. /set NAME default takes one back."
        screen.open_dialog(MenuDialog("This chat's settings", "change", lambda: rows, note))
    elif name in own_settings.RULES and not value:
        screen.composer.put_back(f"/set {name} ")
    else:
        own_settings.changed(runtime.own, name, value.strip())

        async def run() -> None:
            runtime.use_own(own_settings.changed(runtime.own, name, value.strip()))
            await conductor.journal.add(
                *own_settings.unrecorded(runtime.to_keep, conductor.journal.entries), emit=conductor.emit
            )
            await conductor.apply_settings()

        conductor.enqueue(f"/set {argument}", run)


async def status(screen: "ChatScreen", _: str) -> None:
    from tuffy_tui.ui.status.report import StatusDialog

    conductor, journal = screen.conductor, screen.conductor.journal
    session = journal.info.id if journal.is_saved else "not saved yet"
    provider = conductor.runtime.slot.provider
    think = reasoning_state(journal, provider) if provider else ""
    screen.open_dialog(StatusDialog(conductor.session.status(), provider, session, think, conductor.last_result))


async def copy(screen: "ChatScreen", which: str) -> None:
    from tuffy_tui.ui.transcript.markdown.document import code_blocks

    if not (answer := screen.feed.last_answer):
        raise UsageError("There is no reply to copy yet.")
    if not which:
        await screen.copy(answer, "the reply")
        return
    blocks, wanted = code_blocks(answer), re.fullmatch(r"code(?: +(\d{1,4}))?", which)
    if not wanted or not 1 <= (number := int(wanted[1] or len(blocks))) <= len(blocks):
        remedy = "/copy code takes the last one, and /copy code 1 the first."
        raise UsageError(f"The last reply has {counted(len(blocks), 'code block')}.", remedy)
    await screen.copy(blocks[number - 1], "the code block")


async def sidebar(screen: "ChatScreen", _: str) -> None:
    from tuffy_tui.config.writing import set_values

    if screen.has_class("-narrow"):  # There it is only for a look.
        screen.toggle_class("-sidebar-shown")
        return
    screen.remove_class("-sidebar-shown").toggle_class("-sidebar-hidden").on_changed()
    path, saved = screen.conductor.runtime.paths.settings, None
    while saved != (is_hidden := screen.has_class("-sidebar-hidden")):  # Two writes can overtake each other.
        await asyncio.to_thread(set_values, path, {"sidebar": False if is_hidden else None})
        saved = is_hidden


COMMANDS = (
    Command("think", "Switch reasoning on or off", think, argument="EFFORT", choices=lambda _: THINK_SETTINGS),
    Command("answer", "End the model's reasoning, and have it answer now", answer, "f6"),
    Command(
        "set", "Change a setting of this chat", set_own, argument="NAME VALUE", choices=lambda _: own_settings.RULES
    ),
    Command("status", "Show tokens, times and cost", status),
    Command(
        "copy",
        "Copy the last reply, or a code block of it",
        copy,
        argument="code N",
        choices=lambda _: ["code"],
    ),
    Command("sidebar", "Show or hide the sidebar", sidebar, "f2"),
)
