"""The commands for `.agents`: trust, profiles, skills and MCP servers."""

from functools import partial
from typing import TYPE_CHECKING

from tuffy_tui.agent.opening import use_profile
from tuffy_tui.agent.outfit import MAIN_PROFILE, Outfit
from tuffy_tui.agent.trust import trust_key, trust_value
from tuffy_tui.config.settings import suggestion
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.events import Notice
from tuffy_tui.core.paths import abbreviated
from tuffy_tui.text.formatting import counted
from tuffy_tui.ui.commands.command import Command
from tuffy_tui.ui.conductor import Conductor

if TYPE_CHECKING:
    from tuffy_tui.ui.screen import ChatScreen

_MARKERS = {"ready": "✓", "failed": "✕", "starting": "…", "disabled": "○"}


async def reload(screen: "ChatScreen", _: str) -> None:
    screen.conductor.enqueue("/reload", partial(_reload, screen.conductor))


async def _reload(conductor: Conductor) -> None:
    await conductor.read_workspace()
    found = conductor.runtime.workspace
    sizes = (
        len(found.instructions),
        len(found.skills),
        len(found.profiles),
        len(found.presets),
        len(found.mcp_servers),
    )
    nouns = ("AGENTS.md file", "skill", "profile", "preset", "MCP server")
    counts = ", ".join(counted(size, noun) for size, noun in zip(sizes, nouns, strict=True) if size)
    conductor.emit(Notice(f"Read the settings and the workspace{counts and f': {counts}'}."))


async def trust(screen: "ChatScreen", argument: str) -> None:
    if argument not in ("", "off"):
        raise UsageError("/trust takes off, or nothing.")
    screen.conductor.enqueue("/trust", partial(_trust, screen.conductor, is_wanted=not argument))


async def _trust(conductor: Conductor, *, is_wanted: bool) -> None:
    runtime = conductor.runtime
    await runtime.read_workspace()
    seen = runtime.workspace
    if is_wanted and not seen.gated:
        conductor.emit(Notice("This folder has nothing that needs your trust."))
        return
    if is_wanted:
        text = "\n".join([f"Trusting {abbreviated(seen.root)} switches on:", *(f"  {line}" for line in seen.gated)])
        answer = await conductor.choose("Trust this folder?", text, ("Leave these off", "Trust it"))
        if answer is None:
            return
        is_wanted = answer == "Trust it"
    await runtime.store(lambda store: store.set_state(trust_key(seen), trust_value(seen) * is_wanted))
    await _reload(conductor)


def profile_names(screen: "ChatScreen") -> list[str]:
    return [MAIN_PROFILE, *Outfit(screen.conductor.runtime, screen.conductor.journal).profiles]


async def profile(screen: "ChatScreen", name: str) -> None:
    from tuffy_tui.ui.tools.dialogs import Choice, MenuDialog

    conductor = screen.conductor
    outfit = Outfit(conductor.runtime, conductor.journal)

    async def switch() -> None:
        provider, had_a_model = conductor.runtime.slot.provider, bool(outfit.profile and outfit.profile.model)
        model = await use_profile(conductor.runtime, conductor.journal, name, conductor.emit)
        if not had_a_model:
            conductor.model_before_profile = provider.id if provider else ""
        elif not model:
            model = conductor.model_before_profile or conductor.runtime.settings.default_model or ""
            if provider and not model:
                conductor.emit(Notice(f"The model is still {provider.name}."))
        if model:
            conductor.switch(model)
        await conductor.remeasure()

    if name:
        outfit.profile_named(name)
        conductor.enqueue(f"/profile {name}", switch)
        return
    described = {MAIN_PROFILE: "Tuffy's own", **{id: each.description for id, each in outfit.profiles.items()}}
    current = outfit.profile.id if outfit.profile else MAIN_PROFILE
    rows = [Choice("●" if id == current else "○", id, text, f"/profile {id}") for id, text in described.items()]
    screen.open_dialog(MenuDialog("Profiles", "use", lambda: rows, "They are read from .agents/agents/NAME.md."))


async def skills(screen: "ChatScreen", argument: str) -> None:
    from tuffy_tui.ui.tools.dialogs import Choice, MenuDialog

    known, (name, _, task) = screen.conductor.runtime.workspace.skills, argument.partition(" ")
    if name in known:
        screen.composer.put_back(f"Use the skill {name}: {task}")
    elif name:
        raise UsageError(f"There is no skill {name}.", suggestion(name, list(known)) or "/skills lists them.")
    else:
        rows = [Choice("·", each.name, each.description, f"/skills {each.name}") for each in known.values()]
        note = f"{'' if rows else 'There are none. '}They are read from .agents/skills/NAME/SKILL.md."
        screen.open_dialog(MenuDialog("Skills", "ask for one", lambda: rows, note))


async def mcp(screen: "ChatScreen", _: str) -> None:
    from tuffy_tui.ui.tools.dialogs import Choice, MenuDialog

    runtime = screen.conductor.runtime

    def choices() -> list[Choice]:
        return [
            Choice(_MARKERS[state], name, counted(tools, "tool") if state == "ready" else f"{state} {detail}", name)
            for name, state, detail, tools in runtime.mcp.states
        ]

    places = f".agents/mcp.json and {abbreviated(runtime.paths.config / 'mcp.json')}"
    note = f"{'' if choices() else 'There are none. '}They are read from {places}."
    screen.open_dialog(MenuDialog("MCP servers", "restart", choices, note, runtime.mcp.restart))


COMMANDS = (
    Command("profile", "Switch to another agent", profile, argument="NAME", choices=profile_names),
    Command(
        "skills",
        "List the skills",
        skills,
        argument="NAME",
        choices=lambda screen: screen.conductor.runtime.workspace.skills,
    ),
    Command("mcp", "Show the MCP servers", mcp),
    Command("trust", "Let this folder's .agents take effect", trust, argument="off"),
    Command("reload", "Read the settings and .agents again", reload),
)
