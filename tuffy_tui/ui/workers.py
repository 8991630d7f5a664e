"""Starting a Textual worker."""

from asyncio import CancelledError
from collections.abc import Awaitable, Callable
from typing import TypeVarTuple

from textual.css.query import NoMatches
from textual.dom import DOMNode
from textual.message import Message
from textual.worker import Worker, WorkType

from tuffy_tui.core.errors import TuffyError

_Arguments = TypeVarTuple("_Arguments")


class WorkFailed(Message):
    """Tells the app of a worker's error. Textual itself tells only the worker's owner."""

    def __init__(self, error: Exception) -> None:
        super().__init__()
        self.error = error


def start_worker(
    owner: DOMNode,
    work: Callable[[*_Arguments], Awaitable[object]],
    *arguments: *_Arguments,
    group: str = "default",
    exclusive: bool = False,
    exit_on_error: bool = True,
) -> Worker[None]:
    """Run `work` in a worker. It takes a function, since a coroutine cancelled before its start prints a warning.

    An error is shown to the user. With `exit_on_error`, one that is a bug ends the app.
    """
    # Every task and timer that the work starts keeps the worker alive. So `run` lets go of the work, and of its chat.
    unstarted = [lambda: work(*arguments)]

    async def run() -> None:
        try:
            await unstarted.pop()()
        except CancelledError as error:
            error.__traceback__ = error.__context__ = None  # The worker keeps this too.
            raise
        except Exception as error:
            if exit_on_error and not isinstance(error, TuffyError):
                raise
            # A closing dialog or widget loses its children before its workers are cancelled.
            if owner.display or not isinstance(error, NoMatches):
                app.post_message(WorkFailed(error))

    app = owner.app
    typed: WorkType[None] = run
    return owner.run_worker(typed, group=group, exclusive=exclusive)
