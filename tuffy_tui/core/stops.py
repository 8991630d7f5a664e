"""Stop sequences: texts at which an answer ends."""

from collections.abc import Sequence

from tuffy_tui.core.errors import UsageError

MOST_STOPS, LONGEST_STOP = 32, 1000


def checked_stops(stops: Sequence[str]) -> tuple[str, ...]:
    """The stop sequences for a `Request`. Empty ones are dropped, since they would match at once."""
    if len(stops) > MOST_STOPS or any(len(stop) > LONGEST_STOP for stop in stops):
        cause = f"There can be {MOST_STOPS} stop sequences at most, of {LONGEST_STOP:,} characters each."
        raise UsageError(cause, "Give fewer or shorter ones.")
    return tuple(filter(None, stops))


class StopScanner:
    """Passes streamed text on up to the first stop sequence, with the same result however it is chunked."""

    def __init__(self, stops: Sequence[str]) -> None:
        self.has_stopped = False
        self._stops = stops
        self._held = ""

    def feed(self, text: str) -> str:
        """The text that is safe to show. An ending that may begin a stop sequence is held back."""
        if self.has_stopped:
            return ""
        text, self._held = self._held + text, ""
        if matches := [(start + len(stop), start) for stop in self._stops if (start := text.find(stop)) >= 0]:
            self.has_stopped = True
            return text[: min(matches)[1]]
        starts = (start for start in range(len(text)) if any(stop.startswith(text[start:]) for stop in self._stops))
        safe = next(starts, len(text))
        self._held = text[safe:]
        return text[:safe]

    def finish(self) -> str:
        """Release what was held back."""
        held, self._held = self._held, ""
        return held
