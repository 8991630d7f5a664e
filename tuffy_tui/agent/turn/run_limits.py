"""The limits on a task's requests and tool rounds."""

from tuffy_tui.agent.turn.tool_runner import MOST_REPEATS
from tuffy_tui.config.presets import Limits
from tuffy_tui.core.entries import Reply
from tuffy_tui.core.errors import LimitReachedError
from tuffy_tui.core.messages import StopReason
from tuffy_tui.text.formatting import counted

_GO_ON = 'Send "continue" to go on'


class RunLimits:
    """Counts a task's requests, and raises `LimitReachedError` when it has to stop."""

    def __init__(self) -> None:
        self.limits = Limits()
        self.was_asked = False
        self.requests = 0
        self.longest_streak = 0
        self.model_seconds = 0.0
        self._streak = 0

    def note_reply(self, reply: Reply) -> None:
        self.requests += 1
        self._streak = self._streak + 1 if reply.calls else 0
        self.longest_streak = max(self.longest_streak, self._streak)

    def restart_streak(self) -> None:
        self._streak = 0

    def check_tool_loop(self, repeats: int) -> None:
        if self._streak >= (most := self.limits.max_tool_rounds):
            cause = f"Stopped after {counted(self._streak, 'tool round')} in a row. The limit is {most}."
            raise _reached("max_tool_rounds", most, self._streak, cause, f"{_GO_ON}, or raise max_tool_rounds.")
        if repeats >= MOST_REPEATS:
            cause = f"Paused: the same call has given the same result {repeats} times."
            raise _reached("repeating", MOST_REPEATS, repeats, cause, f"{_GO_ON}, or say what to try instead.")

    def check_turns(self) -> None:
        if self.requests >= (most := self.limits.max_turns):
            cause = f"Stopped after {counted(self.requests, 'model request')}. The limit is {most}."
            raise _reached("max_turns", most, self.requests, cause, f"{_GO_ON}, or raise max_turns.")


def _reached(reason: StopReason, limit: int, count: int, cause: str, remedy: str) -> LimitReachedError:
    error = LimitReachedError(cause, remedy)
    error.reason, error.limit, error.count = reason, limit, count
    return error
