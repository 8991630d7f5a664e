"""The tables that `/status` and `/goal` show."""

from collections.abc import Sequence

from tuffy_tui.app.commands.views import Sections, Table
from tuffy_tui.core.entries import Judged
from tuffy_tui.core.events import Result
from tuffy_tui.core.status import Status, cost_in_words
from tuffy_tui.providers.base import Provider
from tuffy_tui.text.formatting import counted, dollars, one_line, short_duration, short_size

_UNKNOWN = "unknown"


def status_table(status: Status, provider: Provider | None, session: str, think: str, last: Result | None) -> Table:
    model = _model(status, provider, think) if provider else {}
    sections = {"This chat": _chat(status, session), **model, **(_task(last) if last else {})}
    return Table("Status", {title: [row for row in rows if row[1]] for title, rows in sections.items()})


def _seconds(seconds: float | None) -> str:
    return _UNKNOWN if seconds is None else short_duration(seconds)


def _chat(status: Status, session: str) -> list[tuple[str, str]]:
    usage, about = status.usage, "~" if status.usage.estimated else ""
    times = f", mean {_seconds(status.mean_turn_seconds)}, longest {_seconds(status.longest_turn_seconds)}"
    return [
        ("Chat id", session),
        ("Turns", f"{status.turns:,}{times if status.turns else ''}"),
        ("Input", f"{about}{usage.input_tokens:,} tokens"),
        ("  from cache", f"{usage.cached_tokens:,}" if usage.cached_tokens else ""),
        ("  into cache", f"{usage.cache_write_tokens:,}" if usage.cache_write_tokens else ""),
        ("Output", f"{about}{usage.output_tokens:,} tokens"),
        ("Cost", "" if status.cost_usd == 0 else cost_in_words(status)),
        ("Spending cap", "" if status.max_cost is None else dollars(status.max_cost)),
    ]


def _model(status: Status, provider: Provider, think: str) -> Sections:
    context, health, preset = status.context, status.health, provider.preset
    speed, memory = status.tokens_per_second, status.memory_bytes
    protocol = "llama.cpp" if provider.is_local else provider.origin.partition(":")[0]
    fixed = f"{think}, and cannot be switched" if think else "cannot be switched"
    is_plain_name = provider.is_local or provider.name == preset.model
    rows = [
        ("Name", provider.name if is_plain_name else f"{provider.name} ({preset.model})"),
        ("Runs on", f"{provider.host or 'this machine'}, through {protocol}"),
        ("Context", f"{'' if context.exact else '~'}{context.used:,} of {context.window:,} tokens"),
        ("Reasoning", (think or "as the model prefers") if provider.capabilities.switches_reasoning else fixed),
        ("Health", f"{health.succeeded}/{len(health.outcomes)} succeeded" if health.outcomes else "no turns yet"),
        ("Speed", "" if speed is None else f"{speed:,.1f} tokens a second"),
        ("First token", "" if status.first_token_seconds is None else short_duration(status.first_token_seconds)),
    ]
    return {"Model": rows + ([("Memory", short_size(memory))] if memory else [])}


def goal_table(criteria: str, verdicts: Sequence[Judged], last: Result | None, *, is_running: bool) -> Table:
    state = "being worked on" if is_running else "paused: a message resumes it, /goal clear ends it"
    is_met = bool(verdicts) and verdicts[-1].verdict == "met"
    sections = {"Goal": [("Criteria", criteria), ("State", "met" if is_met else state)]}
    if verdicts:
        sections["Verdicts"] = [(f"{number}. {each.verdict}", each.reason) for number, each in enumerate(verdicts, 1)]
    return Table("Goal", {**sections, **(_task(last) if last else {})})


def _task(result: Result) -> dict[str, list[tuple[str, str]]]:
    times = f"model {_seconds(result.model_seconds)}, tools {_seconds(result.tool_seconds)}"
    why = "" if result.stop_reason == "end" else result.stop_reason
    streak = f", with at most {counted(result.longest_tool_streak, 'tool round')} in a row"
    rows = [
        ("Outcome", " · ".join(filter(None, [result.outcome, why, result.error]))),
        ("Summary", result.summary),
        ("Modified files", "\n".join(result.modified_files)),
        ("Work", result.work_report),
        ("Commands", "\n".join(one_line(command) for command in result.commands)),
        ("Warnings", "\n".join(result.warnings)),
        ("Requests", f"{result.requests}{streak if result.longest_tool_streak else ''}"),
        ("Time", f"{_seconds(result.seconds)} ({times})"),
        ("Cost", _UNKNOWN if result.cost_usd is None else dollars(result.cost_usd) if result.cost_usd else ""),
    ]
    return {"Last task": [(name, value) for name, value in rows if value]}
