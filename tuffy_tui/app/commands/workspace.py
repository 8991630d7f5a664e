"""The commands for `.agents`: trust, profiles and skills."""

from functools import partial

from tuffy_tui.agent.toolset import MAIN_PROFILE
from tuffy_tui.app.chat import Chat
from tuffy_tui.app.commands.command import Command
from tuffy_tui.app.commands.context import CommandContext
from tuffy_tui.app.commands.views import Choice, Menu
from tuffy_tui.app.project import set_trust
from tuffy_tui.app.startup import use_profile
from tuffy_tui.config.settings import suggestion
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.events import Notice
from tuffy_tui.core.paths import abbreviated
from tuffy_tui.text.formatting import counted


async def reload(context: CommandContext, _: str) -> None:
    context.chat.enqueue("/reload", partial(_reload, context.chat))


async def _reload(chat: Chat) -> None:
    await chat.read_workspace()
    found = chat.config.workspace
    parts = {"AGENTS.md file": len(found.instructions), "skill": len(found.skills), "profile": len(found.profiles)}
    parts |= {"preset": len(found.presets), "MCP server": len(found.mcp_servers)}
    parts["command"] = sum(each.kind != "skill" for each in found.commands.values())
    counts = ", ".join(counted(count, noun) for noun, count in parts.items() if count)
    chat.emit(Notice(f"Settings reloaded{counts and f': {counts}'}."))


async def trust(context: CommandContext, argument: str) -> None:
    if argument not in ("", "off"):
        raise UsageError("/trust takes off, or nothing.")
    context.chat.enqueue("/trust", partial(_trust, context.chat, is_wanted=not argument))


async def _trust(chat: Chat, *, is_wanted: bool) -> None:
    config = chat.config
    await chat.services.read_workspace(config)
    workspace = config.workspace
    if is_wanted and not workspace.gated:
        chat.emit(Notice("This folder has nothing that needs your trust."))
        return
    if is_wanted:
        text = "\n".join(
            [f"Trusting {abbreviated(workspace.root)} switches on:", *(f"  {line}" for line in workspace.gated)]
        )
        answer = await chat.choose("Trust this folder?", text, ("Leave these off", "Trust it"))
        if answer is None:
            return
        is_wanted = answer == "Trust it"
    await set_trust(workspace, chat.services.store, is_trusted=is_wanted)
    await _reload(chat)


def profile_names(context: CommandContext) -> list[str]:
    return [MAIN_PROFILE, *context.chat.agent.toolset.profiles]


async def profile(context: CommandContext, name: str) -> None:
    chat = context.chat
    toolset = chat.agent.toolset

    async def switch() -> None:
        provider, had_a_model = chat.provider, bool(toolset.profile and toolset.profile.model)
        model = await use_profile(chat.agent, name, chat.emit)
        if "system_prompt" in chat.config.own:
            chat.emit(Notice("This chat's own system prompt still overrides the profile's.", "/system reset drops it."))
        if not had_a_model:
            chat.model_before_profile = provider.id if provider else ""
        elif not model:
            model = chat.model_before_profile or chat.config.settings.default_model or ""
            if provider and not model:
                chat.emit(Notice(f"The model is still {provider.name}."))
        if model:
            chat.switch(model)
        await chat.remeasure()

    if name:
        toolset.profile_named(name)
        chat.enqueue(f"/profile {name}", switch)
        return
    described = {MAIN_PROFILE: "Tuffy's own", **{id: each.description for id, each in toolset.profiles.items()}}
    current = toolset.profile.id if toolset.profile else MAIN_PROFILE
    rows = [Choice("●" if id == current else "○", id, text, f"/profile {id}") for id, text in described.items()]
    context.front_end.present(Menu("Profiles", "use", lambda: rows, "They are read from .agents/agents/NAME.md."))


async def skills(context: CommandContext, argument: str) -> None:
    known, (name, _, task) = context.chat.config.workspace.skills, argument.partition(" ")
    if name in known:
        context.chat.draft.put_back(f"Use the skill {name}: {task}")
    elif name:
        raise UsageError(f"There is no skill {name}.", suggestion(name, list(known)) or "/skills lists them.")
    else:
        rows = [Choice("·", each.name, each.description, f"/skills {each.name}") for each in known.values()]
        note = f"{'' if rows else 'There are none. '}They are read from .agents/skills/NAME/SKILL.md."
        context.front_end.present(Menu("Skills", "ask for one", lambda: rows, note))


COMMANDS = (
    Command("profile", "Switch to another agent profile", profile, argument="NAME", choices=profile_names),
    Command(
        "skills",
        "List the skills",
        skills,
        argument="NAME",
        choices=lambda context: context.chat.config.workspace.skills,
    ),
    Command("trust", "Trust this folder's .agents settings", trust, argument="off"),
    Command("reload", "Reload the settings and .agents", reload),
)
