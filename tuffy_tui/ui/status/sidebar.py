"""The status pane: how full the context is, and how the model is doing."""

from textual.containers import Vertical
from textual.content import Content

from tuffy_tui.core.status import ContextUse, Status
from tuffy_tui.core.text import counted, short_count, short_duration, short_size
from tuffy_tui.ui.picker.model_list import ModelList
from tuffy_tui.ui.widgets import MUTED, Readout, TextButton, spread

# Each source has a shade as well as a colour, and each outcome a glyph.
_SOURCES = (
    ("system", "▓", MUTED),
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


def fullness_style(context: ContextUse) -> str:
    share = context.used / max(context.window, 1)
    return "$text-error" if share > 0.9 else "$text-warning" if share > 0.7 else MUTED


def window_size(window: int) -> str:
    return f"{window // 1024}k" if window % 1024 == 0 else short_count(window)


class Sidebar(Vertical):
    def __init__(self) -> None:
        super().__init__()
        self.models = ModelList(is_brief=True)
        self.nudge = TextButton(id="nudge")
        self._gauge = Readout(id="context")
        self._health = Readout(id="health")
        self._status = Status()

    async def fill_in(self) -> None:
        heading = Readout(Content.styled("Models", "bold"))
        await self.mount(self._gauge, self._health, self.nudge, heading, self.models)

    def on_resize(self) -> None:
        self.show(self._status)

    def show(self, status: Status) -> None:
        self._status = status
        if self.children and (width := self.content_size.width):
            self._gauge.show(Content("\n").join(_context_rows(status.context, width)))
            self._health.show(Content("\n").join(_health_rows(status, width)))


def _context_rows(context: ContextUse, width: int) -> list[Content]:
    title = Content.styled("Context", "bold")
    if not context.window:
        return [spread(title, Content.styled("no model", MUTED), width), Content.styled("░" * width, MUTED)]
    total = f"{'' if context.exact else '~'}{context.used:,} / {window_size(context.window)}"
    legend = [
        Content.assemble((shade, colour), (f" {name} {short_count(getattr(context, name))}", MUTED))
        for name, shade, colour in _SOURCES
    ]
    if width >= _TWO_COLUMNS:
        legend = [left.pad_right(width // 2 - left.cell_length) + right for left, right in (legend[:2], legend[2:])]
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
    tally = (
        f"{health.succeeded}/{len(health.outcomes)} succeeded"
        if health.outcomes
        else "no new turns"
        if status.turns
        else "no turns yet"
    )
    speed, first, reuse, memory = (
        status.tokens_per_second,
        status.first_token_seconds,
        status.cache_reuse,
        status.memory_bytes,
    )
    figures = {
        "speed": "–" if speed is None else f"{speed:.{0 if speed >= 10 else 1}f} tok/s",
        "first token": "–" if first is None else short_duration(first),
        "cache reuse": "–" if reuse is None else f"{reuse:.0%}",
        "memory": "–" if memory is None else short_size(memory),
        "this chat": counted(status.turns, "turn"),
    }
    rows = [spread(Content.styled(name, MUTED), Content(value), width) for name, value in figures.items()]
    return [spread(Content.styled("Health", "bold"), dots, width), Content.styled(tally, MUTED), *rows]
