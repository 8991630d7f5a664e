"""The row under the composer: what is going on, and with which model."""

import time

from textual.containers import Horizontal
from textual.content import Content

from tuffy_tui.core.status import ContextUse
from tuffy_tui.text.formatting import one_line, short_window
from tuffy_tui.ui.status.sidebar import fullness_style
from tuffy_tui.ui.widgets import MUTED, Readout, TextButton, spinner

_DOT = " · "
_STILL = "●"
_GAP = 2


class StatusLine(Horizontal):
    def __init__(self) -> None:
        super().__init__()
        self._activity = Readout(id="activity")
        self._model = TextButton(id="model")
        self._since: float | None = None
        self._work: object = None
        self._doing = self._model_name = self._fullness = Content()
        self._wants_the_row = False

    async def fill_in(self) -> None:
        """Mount the contents, which the first frame does without."""
        await self.mount(self._activity, self._model)

    def show_idle(self, hint: str, *, is_a_pause: bool = False, is_quiet: bool = False, command: str = "") -> None:
        self._activity.command = command
        self._since = self._since if is_a_pause else None
        self._show(Content.styled(f"  {hint}", MUTED if is_quiet else "$text-primary"))

    def show_voice(self, line: Content) -> None:
        """Show the state of dictation or speech. A click on it acts as the dictation key."""
        self._since, self._activity.command = self._since or time.monotonic(), "/dictate"
        self._show(line, wants_the_row=True)

    def show_activity(self, activity: str, work: object, *, shows_clock: bool = True, spins: bool = True) -> None:
        """Show a spinner, the activity, and the seconds since this `work` was first shown."""
        now, self._activity.command = time.monotonic(), ""
        if self._since is None or work is not self._work:
            self._since, self._work = now, work
        elapsed = now - self._since
        detail = f"{f' · {int(elapsed)}s' if shows_clock else ''} · esc to stop"
        self._show(
            Content.assemble((f"{spinner(elapsed) if spins else _STILL} ", "$text-primary"), activity, (detail, MUTED))
        )

    def show_model(self, name: str, context: ContextUse) -> None:
        share = f"{'' if context.exact else '~'}{context.used / max(context.window, 1):.0%}"
        fullness = f"{share} of {short_window(context.window)}" if context.window else ""
        self._fullness = Content.styled(fullness, fullness_style(context))
        self._model_name = Content.styled(one_line(name, max(8, self.size.width // 2)), MUTED)
        self._show(self._doing, wants_the_row=self._wants_the_row)

    def _show(self, doing: Content, *, wants_the_row: bool = False) -> None:
        """Fit both sides in the row. The model's name is dropped first, and then the activity's last parts."""
        self._doing, self._wants_the_row = doing, wants_the_row
        width = self.size.width - _GAP
        model = Content.styled(_DOT, MUTED).join(filter(None, (self._model_name, self._fullness)))
        if self._since and 0 < width < doing.cell_length + model.cell_length:
            model = Content() if wants_the_row else self._fullness
        while 0 < width < doing.cell_length + model.cell_length and _DOT in doing.plain:
            doing = doing[: doing.plain.rindex(_DOT)]
        self._activity.show(doing)
        self._model.offer(model, "/model")
