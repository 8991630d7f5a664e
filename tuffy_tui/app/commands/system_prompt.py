"""`/system`: showing and changing a chat's system prompt, and saving it as a profile."""

import asyncio
import re
from pathlib import Path

from tuffy_tui.agent.toolset import MAIN_PROFILE
from tuffy_tui.app.chat import Chat
from tuffy_tui.app.commands.command import Command
from tuffy_tui.app.commands.context import CommandContext
from tuffy_tui.app.commands.views import SystemPromptEditor
from tuffy_tui.context.system_prompt import opening, with_placeholders
from tuffy_tui.core.errors import NoModelError, UsageError
from tuffy_tui.core.events import Notice
from tuffy_tui.core.paths import abbreviated
from tuffy_tui.text.formatting import encodable, one_line, printable


async def system(context: CommandContext, argument: str) -> None:
    chat = context.chat
    chat.require_current()

    async def show() -> None:
        editor = await _editor(chat)
        chat.require_current()  # The user may have left meanwhile.
        context.front_end.present(editor)

    match argument.lower().split(maxsplit=2):
        case [] | ["show" | "edit"] if chat.provider:
            await show()
        case [] | ["show" | "edit"]:  # It waits for a model that is about to load.
            chat.queue_deferred_model()
            chat.enqueue("/system", show)
        case ["reset" | "default"]:
            _change(chat, "")
        case ["save"]:
            if name := await context.front_end.ask_line("Save as a profile", "", "The profile's name"):
                chat.enqueue(f"/system save {name}", lambda: _save_profile(chat, name))
        case ["save", _]:
            chat.enqueue(f"/system {argument}", lambda: _save_profile(chat, argument.split()[1]))
        case _:
            _change(chat, argument)


async def _editor(chat: Chat) -> SystemPromptEditor:
    from tuffy_tui.agent.harness.new_message import entries_to_send

    if not (provider := chat.provider):
        raise NoModelError("No model is loaded, and the system prompt depends on it.", "/system TEXT sets it now.")
    builder, toolset = chat.agent.builder_for(provider), chat.agent.toolset
    whole = builder.conversation(await entries_to_send(builder, "", is_a_draft=True))
    parts, has_tools = toolset.system_prompt_parts(provider, ""), bool(whole.setup.tools)
    text = opening(parts, has_tools=has_tools)

    async def save(edited: str) -> None:
        if edited.strip() != printable(text).strip():  # Otherwise the chat would stop following its source.
            _change(chat, with_placeholders(edited.strip(), parts.model, has_tools=has_tools))

    added = whole.request().messages[0].text.removeprefix(text).strip()
    return SystemPromptEditor(text, toolset.persona[1], added, save)


def _change(chat: Chat, text: str) -> None:
    """Give the chat its own system prompt after the running turn, or with no text, take that away."""

    async def run() -> None:
        others = {name: value for name, value in chat.config.own.items() if name != "system_prompt"}
        chat.config.update(own=others | {"system_prompt": encodable(text)} if text else others)
        await chat.history.add(*chat.config.unrecorded(chat.history.entries), emit=chat.emit)
        await chat.remeasure()

    chat.enqueue("/system", run, text=f"/system {text}" if text else "")


async def _save_profile(chat: Chat, name: str) -> None:
    text = chat.agent.toolset.persona[0]
    if not text:
        raise UsageError("This chat has Tuffy's usual system prompt, so there is nothing to save.", "/system edits it.")
    if not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise UsageError(f"A profile cannot be named {one_line(name)}.", "Use letters, digits, - and _.")
    if name.lower() in (MAIN_PROFILE, "readme", *map(str.lower, chat.config.workspace.profiles)):
        raise UsageError(f"The name {name} is taken.", "Choose another: /system save NAME")
    path = Path.home() / ".agents" / "agents" / f"{name}.md"
    await asyncio.to_thread(_write_profile, path, text)
    await chat.services.read_workspace(chat.config)
    chat.emit(Notice(f"Saved the system prompt as {abbreviated(path)}.", f"/profile {name} uses it in any chat."))


def _write_profile(path: Path, text: str) -> None:
    import yaml

    front_matter = yaml.safe_dump({"description": one_line(text, 70)}, allow_unicode=True, width=1000)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(f"---\n{front_matter}---\n{text}\n")
    except OSError as error:
        remedy = "Choose another name, or check the folder's permissions."
        raise UsageError(f"{abbreviated(path)} cannot be written: {error.strerror}.", remedy) from error


COMMANDS = (
    Command(
        "system",
        "See or edit this chat's system prompt",
        system,
        argument="TEXT|reset|save NAME",
        choices=lambda _: ["reset", "save"],
    ),
)
