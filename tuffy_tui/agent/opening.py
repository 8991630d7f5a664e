"""What every way into a chat does first: read the settings and the workspace, find the chat and pick its model."""

from tuffy_tui.agent.journal import Journal
from tuffy_tui.agent.outfit import MAIN_PROFILE, Outfit
from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.core.entries import Profiled
from tuffy_tui.core.events import Emit, Notice

_SECONDS_FOR_MCP_SERVERS = 5


async def use_profile(runtime: Runtime, journal: Journal, name: str, emit: Emit) -> str:
    """Returns the profile's model, if it names one."""
    outfit = Outfit(runtime, journal)
    profile = outfit.profile_named(name)
    if profile != outfit.profile or outfit.warnings():
        await journal.add(Profiled(profile.id if profile else MAIN_PROFILE), emit=emit)
    return profile.model if profile else ""


async def first_model(runtime: Runtime, journal: Journal, emit: Emit) -> str | None:
    launch = runtime.launch
    of_profile = await use_profile(runtime, journal, launch.profile, emit) if launch.profile else ""
    return launch.model or of_profile or journal.info.model or await runtime.usual_model()


def workspace_notices(runtime: Runtime, how_to_trust: str) -> list[Notice]:
    notices = [Notice(problem.cause, problem.remedy, "warning") for problem in runtime.workspace.problems]
    if runtime.sandbox_problem:
        notices.append(
            Notice("The sandbox does not work, so commands are refused.", runtime.sandbox_problem, "warning")
        )
    if not runtime.is_trusted:
        notices.append(Notice("This folder has agent settings, which are off until you trust it.", how_to_trust))
    return notices


async def open_unattended(runtime: Runtime, emit: Emit) -> tuple[Journal, str | None]:
    """With nobody at a screen, a mistake in config.toml is an error, and MCP servers get a moment to start."""
    await runtime.read_settings()
    if runtime.settings.problems:
        raise runtime.settings.problems[0]
    await runtime.read_workspace()
    journal = await Journal.at_launch(runtime)
    model = await first_model(runtime, journal, emit)
    await runtime.mcp.settled(_SECONDS_FOR_MCP_SERVERS)
    late = (state for state in runtime.mcp.states if state.state in ("starting", "failed"))
    for notice in (
        *journal.notices,
        *workspace_notices(runtime, "Use /trust in the app, or add --trust."),
        *Outfit(runtime, journal).warnings(),
        *(Notice(f"The MCP server {state.name} is not ready.", state.detail, "warning") for state in late),
    ):
        emit(notice)
    return journal, model
