"""The commands for working with tools: permissions, undo, goals and changed files."""

import asyncio
from typing import TYPE_CHECKING

from tuffy_tui.agent import changes, own_settings
from tuffy_tui.agent.outfit import Outfit, matches, why_no_tools
from tuffy_tui.config.sections import MODES
from tuffy_tui.config.settings import suggestion
from tuffy_tui.context.state import latest, open_goal
from tuffy_tui.core.entries import Goal, Judged, ToolsOff
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.events import Notice
from tuffy_tui.core.paths import shown_path
from tuffy_tui.text.formatting import counted
from tuffy_tui.ui.commands.command import Command
from tuffy_tui.ui.conductor import Conductor

if TYPE_CHECKING:
    from tuffy_tui.ui.screen import ChatScreen

_MEANINGS = {
    "ask": "Reads in this folder run. The rest asks.",
    "read-only": "Nothing can be changed.",
    "auto-edit": "Edits in this folder run too.",
    "allow-all": "Everything runs, but for destructive and denied commands.",
}


def tool_names(screen: "ChatScreen") -> list[str]:
    return [tool.spec.name for tool in Outfit(screen.conductor.runtime, screen.conductor.journal).all_tools]


async def tools(screen: "ChatScreen", name: str) -> None:
    from tuffy_tui.ui.tools.dialogs import Choice, MenuDialog

    conductor, provider = screen.conductor, screen.conductor.runtime.slot.provider
    outfit = Outfit(conductor.runtime, conductor.journal)

    async def toggle(name: str) -> None:
        every = outfit.all_tools
        off = {tool.spec.name for tool in every if matches(tool, outfit.switched_off)}
        # A pattern stays only while it covers nothing here, such as the tools of a server that is down.
        others = {pattern for pattern in outfit.switched_off if not any(matches(tool, [pattern]) for tool in every)}
        names = {"on": set(), "off": {tool.spec.name for tool in every}}.get(name, off ^ {name})
        await conductor.record(ToolsOff(tuple(sorted(names | others))))

    def choices() -> list[Choice]:
        off = outfit.switched_off
        specs = ((tool.spec, matches(tool, off)) for tool in outfit.all_tools)
        return [Choice("○" if is_off else "✓", spec.name, spec.description, spec.name) for spec, is_off in specs]

    if conductor.runtime.launch.no_tools:
        raise UsageError("Tools are off for this launch.", "Start Tuffy without --no-tools.")
    if conductor.runtime.own.get("tools") is False:
        if name != "on":
            raise UsageError("Tools are off for this chat.", "/tools on brings them back.")
        conductor.runtime.use_own(own_settings.changed(conductor.runtime.own, "tools", "default"))
    if not name:
        note = (provider and why_no_tools(provider)) or "For this chat, from its next message. /tools off is for all."
        screen.open_dialog(MenuDialog("Tools", "switch", choices, note, toggle))
    elif name in ("on", "off", *tool_names(screen)):
        await toggle(name)
    else:
        raise UsageError(f"There is no tool {name}.", suggestion(name, tool_names(screen)) or "/tools lists them.")


async def permissions(screen: "ChatScreen", mode: str) -> None:
    from tuffy_tui.ui.tools.dialogs import Choice, MenuDialog

    conductor, runtime = screen.conductor, screen.conductor.runtime
    grants = conductor.permissions
    if chosen := next((each for each in MODES if each == mode.lower()), None):
        runtime.choose_mode(chosen)
        await conductor.record_mode()
    elif mode == "forget":
        await grants.forget()
        screen.toast("What you had allowed in this session and this project will ask again.")
    elif mode:
        raise UsageError(f"There is no mode {mode}.", f"The modes are {', '.join(MODES)}.")
    else:
        always = await grants.for_project()
        lists = {"Always in this project": always, "In this session": sorted(grants.for_session.difference(always))}
        note = "\n".join(f"{title}: {', '.join(names)}" for title, names in lists.items() if names)
        rows = [
            Choice("●" if each == runtime.mode else "○", each, _MEANINGS[each], f"/permissions {each}")
            for each in MODES
        ]
        rows += [Choice("−", "forget", "Ask again for what is listed below.", "/permissions forget")] * bool(note)
        screen.open_dialog(MenuDialog("Permissions", "choose", lambda: rows, note))


async def next_mode(conductor: Conductor) -> None:
    """A key that is pressed once too often must not allow everything."""
    cycle = {"ask": "auto-edit", "auto-edit": "read-only"}.get(conductor.runtime.mode, "ask")
    conductor.runtime.choose_mode(next(mode for mode in MODES if mode == cycle))
    await conductor.record_mode()


async def goal(screen: "ChatScreen", criteria: str) -> None:
    conductor, entries = screen.conductor, screen.conductor.journal.entries
    if criteria.lower() == "clear":
        if not open_goal(entries):
            raise UsageError("There is no goal to clear.")
        await conductor.record(Goal(""))
    elif criteria:
        conductor.send(screen.composer.take_attachments(criteria), goal=criteria)
        screen.transcript.follow()
    elif (last := latest(Goal, entries)) and last.criteria:
        from tuffy_tui.ui.status.report import GoalDialog

        since = entries[max(place for place, entry in enumerate(entries) if entry.body is last) :]
        verdicts = [entry.body for entry in since if isinstance(entry.body, Judged)]
        screen.open_dialog(
            GoalDialog(last.criteria, verdicts, conductor.last_result, is_running=bool(conductor.running))
        )
    else:
        conductor.emit(Notice("There is no goal.", "/goal CRITERIA keeps the model working until they are met."))


def changed_names(screen: "ChatScreen") -> list[str]:
    folder = screen.conductor.runtime.folder
    return [shown_path(path, folder) for path in changes.changes_in(screen.conductor.journal.entries)]


async def diff(screen: "ChatScreen", name: str) -> None:
    from tuffy_tui.ui.tools.dialogs import Choice, DiffDialog, MenuDialog

    histories = changes.changes_in(screen.conductor.journal.entries).values()
    changed = dict(zip(changed_names(screen), histories, strict=True))
    name = name or (next(iter(changed)) if len(changed) == 1 else "")
    if name in changed:
        screen.open_dialog(DiffDialog(name, await asyncio.to_thread(changes.diff_since, changed[name][0], name)))
    elif name or not changed:
        raise UsageError(f"This chat has not changed {name or 'anything'}.")
    else:
        rows = [Choice("±", each, counted(len(edits), "change"), f"/diff {each}") for each, edits in changed.items()]
        screen.open_dialog(MenuDialog("Changed files", "see the diff", lambda: rows))


async def later(screen: "ChatScreen", text: str) -> None:
    if not text:
        raise UsageError("/later needs a message.", "It is sent once the running turn is over.")
    screen.conductor.send(screen.composer.take_attachments(text), may_steer=False)


COMMANDS = (
    Command("diff", "See the files that this chat has changed", diff, argument="FILE", choices=changed_names),
    Command(
        "tools",
        "Switch tools on or off",
        tools,
        argument="NAME",
        choices=lambda screen: ["on", "off", *tool_names(screen)],
    ),
    Command(
        "permissions",
        "Choose what runs unasked",
        permissions,
        argument="MODE",
        choices=lambda _: [*MODES, "forget"],
    ),
    Command("goal", "Work on until something is true", goal, argument="CRITERIA", choices=lambda _: ["clear"]),
    Command("later", "Send a message once the turn is over", later, argument="TEXT"),
)
