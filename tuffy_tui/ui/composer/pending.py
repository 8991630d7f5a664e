"""An attachment that is on its way."""

from collections.abc import Callable
from dataclasses import dataclass

from textual.worker import Worker

from tuffy_tui.core.attachments import Attachment

Outcome = tuple[Attachment | None, str]  # With a warning, if there is one.


@dataclass(eq=False)
class PendingAttachment:
    """It has no `label` until it is known to be one. The text that it `replaces` leaves the box when it is there."""

    label: str
    so_far: Callable[[], Attachment] | None = None
    output: str = ""
    replaces: str = ""
    worker: Worker[None] | None = None
