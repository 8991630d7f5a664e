"""The status pane: how full the context is, and how the model is doing."""

from collections.abc import Sequence
from itertools import zip_longest

from textual.containers import Vertical
from textual.content import Content

from tuffy_tui.app.downloads import Downloads
from tuffy_tui.core.status import ContextUse, Status, Totals, cost_in_words
from tuffy_tui.text.formatting import counted, dollars, short_count, short_duration, short_size, short_window
from tuffy_tui.ui.model_picker.rows import Row
from tuffy_tui.ui.widgets import MUTED, CommandChosen, Readout, TextButton, spread

# Each source has a shade as well as a colour, and each outcome a glyph.
_SOURCES = (
    ("system", "▓", MUTED),
    ("tools", "▞", "$text-accent"),
    ("summary", "▚", "$text-warning"),
    ("chat", "█", "$text-primary"),
    ("draft", "▒", "$text-success"),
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


class _TotalsReadout(Readout):
    def on_click(self) -> None:
        self.post_message(CommandChosen("/status"))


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
        self._gauge = Readout(id="context")
        self._health = Readout(id="health")
        self._totals = _TotalsReadout(id="totals")
        self._changed = ModelOptionList(is_brief=True)
        self._changed.add_class("changed")
        self._changed.display = False
        heading, self._download = Readout(Content.styled("Models", "bold")), DownloadGauge()
        self._engine = DownloadGauge("engine")
        figures = (self._gauge, self._health, self.nudge, self._totals, self._changed)
        await self.mount(*figures, heading, self._engine, self._download, self.models)

    def show_changed(self, names: Sequence[str]) -> None:
        most = _MOST_CHANGED if self.size.height >= _TALL_ENOUGH_FOR_TOTALS else 1
        listed = names if len(names) <= most else names[: most - 1]
        rows = [Row("±", name, command=f"/diff {name}") for name in listed]
        if rest := len(names) - len(listed):
            rows.append(Row("±", counted(rest, "more file" if listed else "file"), command="/diff"))
        self._changed.display = bool(names)
        self._changed.show([Row("", "Changed files"), *rows])

    def on_resize(self) -> None:
        self.show(self._status)

    def show(self, status: Status) -> None:
        self._status = status
        if self.children and (width := self.content_size.width):
            self._gauge.show(Content("\n").join(_context_rows(status.context, width)))
            self._health.show(Content("\n").join(_health_rows(status, width)))
            download = self._downloads.progress
            self._engine.follow(self._downloads.engine_progress, width)
            self._download.follow(None if download and download.stage == "installing" else download, width)
            rows = _totals_rows(status, width)
            self._totals.show(Content("\n").join(rows if self.size.height >= _TALL_ENOUGH_FOR_TOTALS else rows[:2]))


def _context_rows(context: ContextUse, width: int) -> list[Content]:
    title = Content.styled("Context", "bold")
    if not context.window:
        return [spread(title, Content.styled("no model", MUTED), width), Content.styled("░" * width, MUTED)]
    total = f"{'' if context.exact else '~'}{context.used:,} / {short_window(context.window)}"
    legend = [
        Content.assemble((shade, colour), (f" {name} {short_count(getattr(context, name))}", MUTED))
        for name, shade, colour in _SOURCES
        if getattr(context, name) or name in ("system", "chat", "draft")
    ]
    if width >= _TWO_COLUMNS:
        pairs = zip_longest(legend[::2], legend[1::2], fillvalue=Content())
        legend = [left.pad_right(width // 2 - left.cell_length) + right for left, right in pairs]
    compacts = f"compacts at {context.compacts_at / context.window:.0%}" if context.compacts_at else "never compacts"
    notes = [compacts] if context.exact else [compacts, "~ is an estimate"]
    heading = spread(title, Content.styled(total, fullness_style(context)), width)
    return [heading, _gauge(context, width), *(Content.styled(note, MUTED) for note in notes), *legend]


def _gauge(context: ContextUse, width: int) -> Content:
    cells: list[tuple[str, str]] = []
    tokens = 0
    for name, shade, colour in _SOURCES:
        if (own := getattr(context, name)) > 0:
            tokens += own
            cells += [(shade, colour)] * max(1, round(width * tokens / context.window) - len(cells))
    mark = width * context.compacts_at // context.window if context.compacts_at else None
    cells += [("╎" if cell == mark else "░", MUTED) for cell in range(len(cells), width)]
    return Content.assemble(*cells[:width]).simplify()


def _health_rows(status: Status, width: int) -> list[Content]:
    health = status.health
    dots = Content.assemble(*(_OUTCOMES[outcome] for outcome in health.outcomes))
    no_turns = "no new turns" if status.turns else "no turns yet"
    tally = f"{health.succeeded}/{len(health.outcomes)} succeeded" if health.outcomes else no_turns
    speed, first = status.tokens_per_second, status.first_token_seconds
    reuse, memory = status.cache_reuse, status.memory_bytes
    figures = {
        "speed": "–" if speed is None else f"{speed:,.{0 if speed >= 10 else 1}f} tok/s",
        "first token": "–" if first is None else short_duration(first),
        "cache reuse": "–" if reuse is None else f"{reuse:.0%}",
    }
    rows = _figures(figures | ({"memory": short_size(memory)} if memory else {}), width)
    return [spread(Content.styled("Health", "bold"), dots, width), Content.styled(tally, MUTED), *rows]


def _totals_rows(totals: Totals, width: int) -> list[Content]:
    usage, about = totals.usage, "~" * totals.usage.estimated
    times = [
        short_duration(each) for each in (totals.mean_turn_seconds, totals.longest_turn_seconds) if each is not None
    ]
    cache = [short_count(tokens) if tokens else "–" for tokens in (usage.cached_tokens, usage.cache_write_tokens)]
    figures = {
        "cost": cost_in_words(totals) + ("" if totals.max_cost is None else f" of {dollars(totals.max_cost)}"),
        "in / out": f"{about}{short_count(usage.input_tokens)} / {short_count(usage.output_tokens)}",
        "cache read / write" if width >= _TWO_COLUMNS else "cache r/w": " / ".join(cache),
        "mean / longest" if width >= _TWO_COLUMNS else "mean/max": " / ".join(times) or "–",
    }
    heading = spread(Content.styled("This chat", "bold"), Content(counted(totals.turns, "turn")), width)
    return [heading, *_figures(figures, width)]


def _figures(figures: dict[str, str], width: int) -> list[Content]:
    return [spread(Content.styled(name, MUTED), Content(value), width) for name, value in figures.items()]
