"""What a task has really done, read from its entries and from the disk."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tuffy_tui.agent.changes import changes_in, plan_restoring
from tuffy_tui.agent.harness.project import project_files
from tuffy_tui.core.entries import AutoCall, Changed, Entry, Reply, WorkReport
from tuffy_tui.core.messages import ToolCall, ToolResult
from tuffy_tui.core.paths import shown_path
from tuffy_tui.core.text import one_line
from tuffy_tui.core.tool_text import verb_and_subject, work_line

COMMAND_TOOLS = ("run_shell", "run_python")
EDIT_TOOLS = ("edit_file", "write_file")
_RAN = ("", "exit_status", "timeout")
_MOST_CALLS_TOLD, _OUTPUT_TOLD = 8, 300


class Step(NamedTuple):
    """A call and its result. `place` and `time` are the result's."""

    call: ToolCall
    result: ToolResult
    is_automatic: bool
    place: int
    time: float

    @property
    def has_run(self) -> bool:
        return self.result.error in _RAN

    def runs(self, command: str) -> bool:
        """Whether it runs just that command, so that its exit status is the command's."""
        words = " ".join(str((self.call.parsed or {}).get("command", "")).removesuffix("2>&1").split())
        return self.call.name == "run_shell" and words == " ".join(command.split())


def steps_in(entries: Sequence[Entry]) -> Iterator[Step]:
    calls: dict[str, ToolCall] = {}
    for place, entry in enumerate(entries):
        match entry.body:
            case Reply(calls=made):
                calls = {call.id: call for call in made}
            case ToolResult() as result if result.call_id in calls:
                yield Step(calls[result.call_id], result, False, place, entry.created)
            case AutoCall(call, result):
                yield Step(call, result, True, place, entry.created)


class Work:
    """Making one blocks. `check_run` is the check's latest run, unless something has changed since.

    `touched` has the files that were modified since the task began, if it ran a command other than the check.
    """

    def __init__(self, entries: Sequence[Entry], folder: Path, check: str) -> None:
        self.steps = list(steps_in(entries))
        commands = [step for step in self.steps if step.call.name in COMMAND_TOOLS and step.has_run]
        others = [step for step in commands if not (check and step.runs(check))]
        touched = self.touched = _modified_since(folder, entries[0].created) if others else {}
        # An edit that a later one has taken back is no change.
        restorations, edited = plan_restoring(entries) if changes_in(entries) else ([], [])
        paths = dict.fromkeys([*reversed([each.path for each in restorations]), *edited, *touched])
        last_edit = max((place for place, entry in enumerate(entries) if isinstance(entry.body, Changed)), default=-1)
        runs = [step for step in self.steps if check and step.runs(check) and step.place > last_edit]
        self.check_run = runs[-1] if runs and runs[-1].time >= max(touched.values(), default=0) else None
        passed = not self.check_run.result.error if self.check_run and self.check_run.has_run else None
        self.report = WorkReport(tuple(shown_path(path, str(folder)) for path in paths), check, passed, bool(others))

    def evidence(self) -> str:
        """For a goal's judge."""
        lines = []
        for step in self.steps[-_MOST_CALLS_TOLD:]:
            output = one_line(step.result.text[-_OUTPUT_TOLD:], _OUTPUT_TOLD) * (step.call.name not in EDIT_TOOLS)
            action = " ".join(verb_and_subject(step.call.name, step.call.parsed))
            lines.append(f"- {action} ({step.result.outcome or step.result.error or 'done'}) {output}".rstrip())
        return "\n".join([*(lines or ["No tool was used."]), work_line(self.report)])


def _modified_since(folder: Path, start: float) -> dict[Path, float]:
    modified = {}
    for entry in project_files(folder):
        with suppress(OSError):
            if entry.is_file(follow_symlinks=False) and (time := entry.stat().st_mtime) >= start:
                modified[Path(entry.path)] = time
    return modified
