"""Corrections to Textual that have no public hook. Only this module uses its private parts: check it at an upgrade.

- Escapes inside a paste are taken for keys, which overtake it, so text with colour codes arrives out of order.
- A lone Esc is noticed only at the next poll, 0.1 s later, whatever ESCDELAY says.
- The driver crashes on a byte that is not UTF-8, and hangs after an ill-timed SIGTSTP or SIGCONT, or once the terminal
  has gone.
- A repaint renders every widget in the box around all that changed, and each of them whole.
- A frame between a widget's removal and the next layout still draws the widget, which crashes without its styles.
- `OptionList` has two crashes, and an app cannot see the error that ends it.
"""

import asyncio
import codecs
import os
import re
import select
import signal
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import IO, Literal

from textual._compositor import ChopsUpdate, Compositor
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.constants import ESCAPE_DELAY
from textual.css.query import NoMatches
from textual.events import Click, Paste
from textual.geometry import Region
from textual.message import Message
from textual.notifications import Notification, Notify
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import OptionList

from tuffy_tui.core.bounds import LARGEST_PASTE, PASTE_TOO_LARGE

_START, _END = "\x1b[200~", "\x1b[201~"
_ALT_ENTER = "\x1b[13;3u"
_COLOUR = re.compile(r"\x1b\[[\d;:]*[mK]")
_move_page, _on_click = OptionList._move_page, OptionList._on_click
_visible_widgets = vars(Compositor)["visible_widgets"].fget


class PatchedApp(App[None], inherit_bindings=False):
    """An App whose lists are patched, and whose unhandled errors go to `crash`."""

    def __init__(self) -> None:
        super().__init__()
        # The palette and `Select` make their own lists, so a subclass would not reach them all.
        OptionList._move_page = _move_page_if_laid_out  # type: ignore[method-assign]
        OptionList._on_click = _click_if_still_there  # type: ignore[method-assign]
        Compositor.render_partial_update = _render_what_changed  # type: ignore[method-assign]
        Compositor.visible_widgets = property(_visible_and_not_removed)  # type: ignore[method-assign, assignment]

    def _handle_exception(self, error: Exception) -> None:
        # After a quit Textual mounts nothing more, so a dialog that was just opening misses its parts.
        if not (self._exit and isinstance(error, NoMatches)):
            self.crash(error)

    def crash(self, error: Exception) -> None:
        super()._handle_exception(error)


def _move_page_if_laid_out(self: OptionList, direction: Literal[-1, 1]) -> None:
    """Page only if the list has an area. It has none when it has just opened, or in a tiny window."""
    if self.scrollable_content_region:
        _move_page(self, direction)


async def _click_if_still_there(self: OptionList, event: Click) -> None:
    """Ignore a click on a row of the last frame that has since gone."""
    if event.style.meta.get("option", 0) < self.option_count:
        await _on_click(self, event)


def _visible_and_not_removed(self: Compositor) -> dict[Widget, tuple[Region, Region]]:
    return {widget: regions for widget, regions in _visible_widgets(self).items() if widget.parent is not None}


def _render_what_changed(self: Compositor) -> ChopsUpdate | None:
    """Render only the changed rows, and only of the widgets that are in front there.

    Textual cuts each row at the edges of all widgets, so a piece between two cuts belongs to one widget.
    """
    spans, cuts = list(self._regions_to_spans(self._dirty_regions)), self.cuts
    self._dirty_regions.clear()
    spans = [span for span in spans if 0 <= span[0] < len(cuts)]
    chops: list[dict[int, Strip | None]] = [dict.fromkeys(row[:-1]) for row in cuts]
    missing = [(y, x, end) for y, left, right in spans for x, end in pairwise(cuts[y]) if x < right and end > left]
    for widget, (region, clip) in self.visible_widgets.items():  # From front to back.
        left, top, right, bottom = region.intersection(clip).corners
        if own := [(y, x, end) for y, x, end in missing if top <= y < bottom and left <= x < right]:
            first, last = own[0][0], own[-1][0]
            strips = widget.render_lines(Region(left - region.x, first - region.y, right - left, last - first + 1))
            for y, x, end in own:
                if y - first < len(strips) and end - left <= strips[y - first].cell_length:
                    chops[y][x] = strips[y - first].crop(x - left, end - left)
            missing = [(y, x, end) for y, x, end in missing if chops[y][x] is None]
    return ChopsUpdate(chops, spans, [row[1:] for row in cuts]) if spans else None


class PasteFilter:
    def __init__(self) -> None:
        self._recent = ""  # Either marker can straddle two reads.
        self._pasted: list[str] | None = None
        self._size = 0
        self.refusals = 0

    def filter(self, data: str) -> str:
        """Pass input through, but hold a bracketed paste until its end and strip its escapes."""
        passed = ""
        while data:
            marker = _START if self._pasted is None else _END
            found = (self._recent + data).find(marker)
            size = len(data) if found < 0 else found + len(marker) - len(self._recent)
            piece, data = data[:size], data[size:]
            self._recent = (self._recent + piece)[1 - len(marker) :] if found < 0 else ""
            if self._pasted is None:
                passed += piece
                self._pasted = None if found < 0 else []
                continue
            self._pasted.append(piece)
            self._size += len(piece)
            if is_too_large := self._size > LARGEST_PASTE + len(_END):
                self._pasted.clear()
            if found >= 0:
                self.refusals += is_too_large
                text, self._pasted, self._size = "".join(self._pasted).removesuffix(_END), None, 0
                passed += _COLOUR.sub("", text).replace("\x1b", "␛") + _END
        return passed


class InputParser(XTermParser):
    def __init__(self, debug: bool = False) -> None:
        super().__init__(debug)
        self._paste_filter = PasteFilter()

    def feed(self, data: str) -> Iterable[Message]:
        refusals, passed = self._paste_filter.refusals, self._paste_filter.filter(data)
        passed = passed.replace("\x1b\r", _ALT_ENTER)  # Textual would take that spelling for Enter.
        if self._paste_filter.refusals > refusals:
            yield Notify(Notification(PASTE_TOO_LARGE, severity="warning"))
            # The empty paste that is left would stand for a picture on the clipboard.
            yield from (event for event in super().feed(passed) if not isinstance(event, Paste) or event.text)
        elif passed or not data:  # An empty string means the end of input.
            yield from super().feed(passed)
        if passed == "\x1b":
            select.select([0], [], [], ESCAPE_DELAY)  # The driver checks for a time-out after each feed.


class _Output:
    """Survives a failed write, which would kill Textual's writer thread and leave the app waiting for it."""

    def __init__(self, file: IO[str], on_loss: Callable[[], object]) -> None:
        self._file = file
        self._on_loss = on_loss
        self.fileno = file.fileno

    def write(self, text: str) -> None:
        self._try(partial(self._file.write, text))

    def flush(self) -> None:
        self._try(self._file.flush)

    def _try(self, step: Callable[[], object]) -> None:
        try:
            step()
        except BlockingIOError:
            pass  # A child has made the terminal non-blocking. That costs a frame.
        except OSError:
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self.fileno())
            self._on_loss()


def install_driver(app: App[None]) -> None:
    if sys.platform == "win32":  # Its driver is another, with no signals and no bytes to decode.
        return
    import termios

    from textual.drivers import linux_driver

    loop = asyncio.get_running_loop()

    class Driver(linux_driver.LinuxDriver):
        _has_terminal = _is_to_stop = False

        def _sigtstp_application(self, *_: object) -> None:
            self._note_signal(is_to_stop=True)

        def _sigcont_application(self, *_: object) -> None:
            self._note_signal(is_to_stop=False)

        def _note_signal(self, *, is_to_stop: bool) -> None:
            """A handler can run in the middle of a write or of another handler, where acting would deadlock."""
            self._is_to_stop = is_to_stop
            if not loop.is_closed():
                loop.call_soon_threadsafe(self._follow_signal)

        def _follow_signal(self) -> None:
            if self._is_to_stop and self._has_terminal:
                self.suspend_application_mode()
            if self._is_to_stop:  # A SIGCONT may have come meanwhile.
                self._is_to_stop = False
                os.kill(os.getpid(), signal.SIGSTOP)
            elif self._auto_restart:
                self.resume_application_mode()

        def write(self, data: str) -> None:
            """While the terminal is another's, the queue has no reader, and would block once it was full."""
            if self._writer_thread and self._writer_thread.is_alive():
                super().write(data)

        def start_application_mode(self) -> None:
            if not isinstance(self._file, _Output) and self._file:
                self._file = _Output(self._file, partial(loop.call_soon_threadsafe, app.exit))  # type: ignore[assignment]
            reader = self._key_thread
            super().start_application_mode()  # type: ignore[no-untyped-call]
            self._has_terminal = self._key_thread is not reader  # In the background, it does nothing.

        def stop_application_mode(self) -> None:
            self._has_terminal = False
            super().stop_application_mode()

        def resume_application_mode(self) -> None:
            """Textual takes each SIGCONT for the end of a SIGTSTP, and would start a second reader of keys."""
            if app.is_running and self._has_terminal and self._was_reset():
                self.suspend_application_mode()
            if app.is_running and not self._has_terminal:
                super().resume_application_mode()
                loop.call_soon_threadsafe(app.call_later, lambda: app.screen.refresh(layout=True))

        def _was_reset(self) -> bool:
            """As a shell does when its job gets a SIGSTOP."""
            with suppress(termios.error):
                return bool(termios.tcgetattr(self.fileno)[3] & termios.ICANON)
            return False

        def run_input_thread(self) -> None:
            try:
                super().run_input_thread()
            except OSError:  # The terminal has gone.
                loop.call_soon_threadsafe(app.exit)

    if app.driver_class is linux_driver.LinuxDriver:
        app.driver_class = Driver
    vars(linux_driver).update(XTermParser=InputParser, getincrementaldecoder=_forgiving_decoder)


def _forgiving_decoder(encoding: str) -> Callable[[], codecs.IncrementalDecoder]:
    return partial(codecs.getincrementaldecoder(encoding), "replace")
