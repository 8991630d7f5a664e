"""What a chat's model is equipped with: its profile, its instructions and its tools."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from tuffy_tui.agent.journal import Journal
from tuffy_tui.agent.memory_tools import memory_tools
from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.context.archive import RECALL
from tuffy_tui.context.branch import newest_first
from tuffy_tui.context.state import latest
from tuffy_tui.context.system_prompt import SystemPromptParts
from tuffy_tui.core.entries import Compaction, Entry, Profiled, ToolsOff
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.events import Notice
from tuffy_tui.core.messages import ToolResult
from tuffy_tui.providers.base import Provider
from tuffy_tui.tools.base import Tool
from tuffy_tui.tools.builtin import can_use, sight_tools
from tuffy_tui.tools.index import LOAD_TOOLS, SMALLEST_WINDOW, on_offer
from tuffy_tui.workspace.instructions import instructions_for
from tuffy_tui.workspace.types import Profile

MAIN_PROFILE = "main"


class Outfit:
    def __init__(self, runtime: Runtime, journal: Journal) -> None:
        self._runtime = runtime
        self._journal = journal

    @property
    def profiles(self) -> dict[str, Profile]:
        return {id: profile for id, profile in self._runtime.workspace.profiles.items() if profile.is_enabled}

    @property
    def profile(self) -> Profile | None:
        chosen = latest(Profiled, self._journal.entries)
        return self.profiles.get(chosen.profile) if chosen else None

    @property
    def switched_off(self) -> tuple[str, ...]:
        """Names, or patterns from the settings."""
        chosen = latest(ToolsOff, self._journal.entries)
        return chosen.names if chosen else self._runtime.settings.tools.disabled

    @property
    def all_tools(self) -> list[Tool]:
        """What the profile allows, switched on or not."""
        runtime, profile = self._runtime, self.profile
        is_restricted = runtime.settings.is_restricted or self._lost_profile
        if runtime.launch.no_tools or is_restricted or runtime.own.get("tools") is False:
            return []
        skills = []
        if runtime.workspace.skills:
            from tuffy_tui.tools.skills import skill_tool

            skills.append(skill_tool(runtime.workspace.skills))
        tools = [*runtime.toolbox.tools.values(), *skills, *runtime.mcp.tools]
        tools += sight_tools(runtime.settings.vision) * bool(tools)
        tools += memory_tools(runtime, self._journal) * bool(tools)
        return [tool for tool in tools if not profile or profile.tools is None or matches(tool, profile.tools)]

    def usable(self, provider: Provider) -> list[Tool]:
        if why_no_tools(provider):
            return []
        off = self.switched_off
        return [tool for tool in self.all_tools if not matches(tool, off) and can_use(provider, tool)]

    def offered(self, provider: Provider, entries: Sequence[Entry]) -> list[Tool]:
        bodies = (entry.body for entry in newest_first(entries, ToolResult))
        loads = (body for body in bodies if isinstance(body, ToolResult) and body.name == LOAD_TOOLS)
        has_archive = latest(Compaction, entries) is not None or self._runtime.has_memory
        tools = [tool for tool in self.usable(provider) if has_archive or tool.spec.name != RECALL]
        return on_offer(tools, [name for load in loads for name in load.outcome.split(", ")], provider.window)

    def briefing(self, provider: Provider) -> SystemPromptParts:
        runtime, profile = self._runtime, self.profile
        persona = (profile and profile.prompt) or runtime.workspace.persona or runtime.settings.system_prompt or ""
        project = runtime.overview if any(tool.spec.name == "list_files" for tool in self.usable(provider)) else None
        return SystemPromptParts(provider.name, runtime.folder, persona, self._instructions(provider)[0], project)

    def cuts(self, provider: Provider) -> list[Notice]:
        return [Notice(text, level="warning") for text in self._instructions(provider)[1]]

    def warnings(self) -> list[Notice]:
        if name := self._lost_profile:
            text = f"This chat's profile, {name}, is gone, broken or disabled, so the model has no tools."
            return [Notice(text, f"Mend it and /reload, or go on with /profile {MAIN_PROFILE}.", "warning")]
        return []

    def profile_named(self, name: str) -> Profile | None:
        """`None` is the main agent."""
        found = {id.lower(): profile for id, profile in self._runtime.workspace.profiles.items()}.get(name.lower())
        if name.lower() == MAIN_PROFILE or (found and found.is_enabled):
            return found
        remedy = f"The profiles are {', '.join([MAIN_PROFILE, *self.profiles])}."
        if not self._runtime.is_trusted:
            remedy += " This folder's own need /trust, or --trust."
        raise UsageError(f"The profile {name} is disabled." if found else f"There is no profile {name}.", remedy)

    @property
    def _lost_profile(self) -> str:
        """It may have forbidden tools that the main agent has."""
        chosen = latest(Profiled, self._journal.entries)
        return chosen.profile if chosen and chosen.profile != MAIN_PROFILE and not self.profile else ""

    def _instructions(self, provider: Provider) -> tuple[str, list[str]]:
        runtime, names = self._runtime, {tool.spec.name for tool in self.usable(provider)}
        of_servers = runtime.mcp.instructions_for(names)
        return instructions_for(runtime.workspace, provider.window, of_servers, has_skill_tool="read_skill" in names)


def matches(tool: Tool, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(tool.spec.name, pattern) for pattern in patterns)


def why_no_tools(provider: Provider) -> str:
    if not provider.abilities.tools:
        return f"{provider.name} cannot call tools."
    return f"Tools need a context of {SMALLEST_WINDOW:,} tokens or more." if provider.window < SMALLEST_WINDOW else ""
