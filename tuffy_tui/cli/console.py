"""Output and exit statuses for everything that runs without the UI."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from tuffy_tui.core.errors import DeclinedError, NoModelError, TuffyError, UsageError
from tuffy_tui.core.events import Event, Notice, Progress
from tuffy_tui.text.formatting import printable

EXIT_DONE, EXIT_FAILED, EXIT_USAGE, EXIT_LIMIT, EXIT_INTERRUPTED = 0, 1, 2, 3, 130
_ERASE_LINE = "\r\x1b[K"


def exit_status_of(error: TuffyError) -> int:
    return EXIT_USAGE if isinstance(error, UsageError | NoModelError) else EXIT_FAILED


def tell(text: str) -> None:
    """Print a line on stderr, replacing any progress line."""
    print(f"{_ERASE_LINE * sys.stderr.isatty()}{printable(text)}", file=sys.stderr, flush=True)


def write(text: str) -> None:
    """Write to stdout: exactly for a pipe, and without control characters for a terminal."""
    sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
    sys.stdout.flush()


def write_json(value: object) -> None:
    write(json.dumps(value, indent=2) + "\n")


def can_ask() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def confirm(question: str, details: Sequence[str], if_declined: str) -> None:
    for line in details:
        tell(line)
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise DeclinedError(if_declined)


def current_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError as error:
        raise UsageError("The current folder no longer exists.", "Change to another one.") from error


class ProgressLine:
    """Progress on stderr: one rewritten line on a terminal, or else a line for each tenth of a long wait."""

    def __init__(self) -> None:
        self._is_showing = False
        self._logged: object = None

    def __enter__(self) -> "ProgressLine":
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def emit(self, event: Event) -> None:
        if isinstance(event, Progress):
            self.show(event)
        elif isinstance(event, Notice):
            tell_notice(event)

    def show(self, progress: Progress) -> None:
        from shutil import get_terminal_size

        from tuffy_tui.core.progress import describe

        if sys.stderr.isatty():
            sys.stderr.write(_ERASE_LINE + describe(progress)[: get_terminal_size().columns - 1])
            sys.stderr.flush()
            self._is_showing = True
        elif progress.stage in ("downloading", "converting", "installing"):
            tenth = 10 * progress.done // max(progress.total, 1) if progress.stage != "converting" else 0
            if (step := (progress.stage, progress.subject, tenth)) != self._logged:
                self._logged = step
                tell(describe(progress))
        elif progress.stage == "queued" and self._logged != progress.subject:
            self._logged = progress.subject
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
