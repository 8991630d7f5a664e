"""Starting a Textual worker."""

from collections.abc import Awaitable, Callable
from typing import TypeVarTuple

from textual.dom import DOMNode
from textual.worker import Worker, WorkType

_Arguments = TypeVarTuple("_Arguments")


def start_worker(
    owner: DOMNode,
    work: Callable[[*_Arguments], Awaitable[object]],
    *arguments: *_Arguments,
    group: str = "default",
    exclusive: bool = False,
    exit_on_error: bool = True,
) -> Worker[None]:
    """Run `work` in a worker. It takes a function, since a coroutine cancelled before its start prints a warning."""

    async def run() -> None:
        await work(*arguments)

    typed: WorkType[None] = run
    return owner.run_worker(typed, group=group, exclusive=exclusive, exit_on_error=exit_on_error)
