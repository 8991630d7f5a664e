"""The status pane: how full the context is, and how the model is doing."""

from collections.abc import Sequence
from itertools import zip_longest

from textual.containers import Vertical
from textual.content import Content

from tuffy_tui.app.downloads import Downloads
from tuffy_tui.core.status import ContextUse, Status, Totals, cost_in_words
from tuffy_tui.text.formatting import counted, dollars, short_count, short_duration, short_size, short_window
from tuffy_tui.ui.model_picker.rows import Row
from tuffy_tui.ui.widgets import BAR, MUTED, TRACK, Readout, TextButton, spread

# Each source has a shade, for a terminal with no colours, and each outcome a glyph.
_SOURCES = (
    ("system", "▓", MUTED),
    ("tools", "▞", "$accent"),
    ("summary", "▚", "$warning"),
    ("chat", "█", "$primary"),
    ("draft", "▒", "$success"),
)
_OUTCOMES = {
    "ok": ("●", "$text-success"),
    "interrupted": ("□", MUTED),
    "empty": ("○", "$text-warning"),
    "provider": ("✕", "$text-error"),
    "out_of_memory": ("▲", "$text-error"),
}
_TWO_COLUMNS = 26
_MOST_CHANGED = 4
_TALL_ENOUGH_FOR_TOTALS = 30


def fullness_style(context: ContextUse) -> str:
    share = context.used / max(context.window, 1)
    return "$text-error" if share > 0.9 else "$text-warning" if share > 0.7 else MUTED


class _Section(Readout):
    """Rows of figures, hidden if there are none. A click runs the command that tells more."""

    def show_rows(self, rows: Sequence[Content]) -> None:
        self.display = bool(rows)
        self.show(Content("\n").join(rows))


class Sidebar(Vertical):
    def __init__(self, downloads: Downloads) -> None:
        super().__init__()
        self._downloads = downloads
        self._status = Status()

    async def fill_in(self) -> None:
        """Make and mount the contents, which the first frame does without."""
        from tuffy_tui.ui.model_picker.download_gauge import DownloadGauge
        from tuffy_tui.ui.model_picker.model_list import ModelOptionList

        self.models = ModelOptionList(is_brief=True)
        self.nudge = TextButton(id="nudge")
        self._gauge = _Section(command="/context", id="context")
        self._health = _Section(command="/status", id="health")
        self._totals = _Section(command="/status", id="totals")
        self._changed = ModelOptionList(is_brief=True)
        self._changed.add_class("changed")
        self._changed.display = False
        heading, self._download = Readout(Content.styled("Models", "bold")), DownloadGauge()
        self._engine = DownloadGauge("engine")
        figures = (self._gauge, self._health, self.nudge, self._totals, self._changed)
        await self.mount(*figures, heading, self._engine, self._download, self.models)

    @property
    def _is_tall(self) -> bool:
        return self.size.height >= _TALL_ENOUGH_FOR_TOTALS

    def show_changed(self, names: Sequence[str]) -> None:
        most = _MOST_CHANGED if self._is_tall else 1
        listed = names if len(names) <= most else names[: most - 1]
        rows = [Row("±", name, command=f"/diff {name}") for name in listed]
        if rest := len(names) - len(listed):
            rows.append(Row("±", counted(rest, "more file" if listed else "file"), command="/diff"))
        if self._is_tall:
            rows.append(Row("↶", "Undo last turn", command="/undo"))
        self._changed.display = bool(names)
        self._changed.show([Row("", "Changed files"), *rows])

    def on_resize(self) -> None:
        self.show(self._status)

    def show(self, status: Status) -> None:
        self._status = status
        if self.children and (width := self.content_size.width):
            self._gauge.show_rows(_context_rows(status.context, width, has_colour=not self.app.no_color))
            self._health.show_rows(_health_rows(status, width))
            download = self._downloads.progress
            self._engine.follow(self._downloads.engine_progress, width)
            self._download.follow(None if download and download.stage == "installing" else download, width)
            self._totals.show_rows(_totals_rows(status, width, is_brief=not self._is_tall))


def _context_rows(context: ContextUse, width: int, *, has_colour: bool) -> list[Content]:
    title = Content.styled("Context", "bold")
    if not context.window:
        return [title, Content.styled(TRACK * width, MUTED)]
    about, window = "" if context.exact else "~", short_window(context.window)
    total = f"{about}{context.used:,} / {window}"
    if len(f"{title} {total}") > width:
        total = f"{about}{short_count(context.used)}/{window}"
    legend = [
        Content.assemble((BAR if has_colour else shade, colour), (f" {name} {short_count(tokens)}", MUTED))
        for name, shade, colour in _SOURCES
        if (tokens := getattr(context, name)) or name == "draft"  # Or the rows below would move at the first key.
    ]
    if width >= _TWO_COLUMNS:
        pairs = zip_longest(legend[::2], legend[1::2], fillvalue=Content())
        legend = [left.pad_right(width // 2 - left.cell_length) + right for left, right in pairs]
    compacts = f"compacts at {context.compacts_at / context.window:.0%}" if context.compacts_at else "never compacts"
    heading = spread(title, Content.styled(total, fullness_style(context)), width)
    return [heading, _gauge(context, width, has_colour=has_colour), *legend, Content.styled(compacts, MUTED)]


def _gauge(context: ContextUse, width: int, *, has_colour: bool) -> Content:
    cells: list[tuple[str, str]] = []
    tokens = 0
    for name, shade, colour in _SOURCES:
        if (own := getattr(context, name)) > 0:
            tokens += own
            cells += [(BAR if has_colour else shade, colour)] * max(
                1, round(width * tokens / context.window) - len(cells)
            )
    mark = width * context.compacts_at // context.window if context.compacts_at else None
    cells += [("┼" if cell == mark else TRACK, MUTED) for cell in range(len(cells), width)]
    return Content.assemble(*cells[:width]).simplify()


def _health_rows(status: Status, width: int) -> list[Content]:
    health = status.health
    dots = Content.assemble(*(_OUTCOMES[outcome] for outcome in health.outcomes))
    no_turns = "no new turns" if status.turns else "no turns yet"
    tally = f"{health.succeeded}/{len(health.outcomes)} succeeded" if health.outcomes else no_turns
    speed, first = status.tokens_per_second, status.first_token_seconds
    reuse, memory = status.cache_reuse, status.memory_bytes
    figures = {
        "speed": "" if speed is None else f"{speed:,.{0 if speed >= 10 else 1}f} tok/s",
        "first token": "" if first is None else short_duration(first),
        "cache reuse": "" if reuse is None else f"{reuse:.0%}",
        "memory": short_size(memory) if memory else "",
    }
    heading = spread(Content.styled("Health", "bold"), dots, width)
    return [heading, Content.styled(tally, MUTED), *_figures(figures, width)]


def _totals_rows(totals: Totals, width: int, *, is_brief: bool) -> list[Content]:
    """No rows until there is something to total. A chat that is free and has no cap shows no cost."""
    usage, about = totals.usage, "~" if totals.usage.estimated else ""
    cap = "" if totals.max_cost is None else f" of {dollars(totals.max_cost)}"
    figures = {"cost": cost_in_words(totals) + cap if cap or totals.cost_usd != 0 else ""}
    if not (totals.turns or figures["cost"]):
        return []
    if not is_brief:
        counts = {"tokens in": usage.input_tokens, "tokens out": usage.output_tokens}
        counts |= {"from cache": usage.cached_tokens, "into cache": usage.cache_write_tokens}
        figures |= {name: about + short_count(count) for name, count in counts.items() if count}
        times = {"mean turn": totals.mean_turn_seconds, "longest turn": totals.longest_turn_seconds}
        figures |= {name: short_duration(seconds) for name, seconds in times.items() if seconds and totals.turns > 1}
    turns = Content(counted(totals.turns, "turn") if totals.turns else "")
    return [spread(Content.styled("This chat", "bold"), turns, width), *_figures(figures, width)]


def _figures(figures: dict[str, str], width: int) -> list[Content]:
    """A row for each figure that is known."""
    return [spread(Content.styled(name, MUTED), Content(value), width) for name, value in figures.items() if value]
