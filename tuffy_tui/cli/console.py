"""Output and exit statuses for everything that runs without the UI."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tuffy_tui.core.errors import NoModelError, TuffyError, UsageError
from tuffy_tui.core.events import Notice
from tuffy_tui.text.formatting import printable

if TYPE_CHECKING:
    from tuffy_tui.core.events import Progress

EXIT_DONE, EXIT_FAILED, EXIT_USAGE, EXIT_LIMIT, EXIT_INTERRUPTED = 0, 1, 2, 3, 130
_ERASE_LINE = "\r\x1b[K"


def exit_status_of(error: TuffyError) -> int:
    return EXIT_USAGE if isinstance(error, UsageError | NoModelError) else EXIT_FAILED


def tell(text: str) -> None:
    """A line on stderr, over any progress that is showing."""
    print(f"{_ERASE_LINE * sys.stderr.isatty()}{printable(text)}", file=sys.stderr, flush=True)


def write(text: str) -> None:
    """A pipe gets the text exactly. A terminal gets no control characters."""
    sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
    sys.stdout.flush()


class ProgressLine:
    """One line that is rewritten on a terminal. A log gets a line for each tenth of a download instead."""

    def __init__(self) -> None:
        self._is_showing = False
        self._logged: object = None

    def show(self, progress: "Progress") -> None:
        from shutil import get_terminal_size

        from tuffy_tui.core.progress import describe

        if sys.stderr.isatty():
            sys.stderr.write(_ERASE_LINE + describe(progress)[: get_terminal_size().columns - 1])
            sys.stderr.flush()
            self._is_showing = True
        elif progress.stage in ("downloading", "converting"):
            tenth = 10 * progress.done // max(progress.total, 1) if progress.stage == "downloading" else 0
            if (step := (progress.stage, progress.subject, tenth)) != self._logged:
                self._logged = step
                tell(describe(progress))

    def clear(self) -> None:
        if self._is_showing:
            sys.stderr.write(_ERASE_LINE)
            sys.stderr.flush()
            self._is_showing = False


def write_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    write("".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows))


def tell_notice(notice: Notice) -> None:
    tell(f"{notice.text} {notice.remedy}".strip())
