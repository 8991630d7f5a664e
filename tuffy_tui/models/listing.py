"""One entry in the list of models."""

from typing import TYPE_CHECKING, NamedTuple

from tuffy_tui.text.formatting import short_size

if TYPE_CHECKING:  # Importing these would slow the launch.
    from tuffy_tui.models.disk_scan import FoundFile
    from tuffy_tui.models.fit import Fit
    from tuffy_tui.models.projectors import VisionSupport


class Listing(NamedTuple):
    """`id` resolves to this model from any folder. `size` is `None` for a remote model and for a missing file.

    `place` names a remote model's service or host, and `window` is 0 unless its server has said. A file has a `find`
    once its header has been read, and a `fit` once it has been weighed. One that `is_found` is in another program's
    folder or the user's, and has not been asked for. A file's `sight` comes with its `fit`, and a remote model
    `is_said_to_see` by its preset or its server.
    """

    id: str
    name: str
    provider: str
    model: str
    size: int | None = None
    place: str = ""
    window: int = 0
    is_here: bool = True
    find: "FoundFile | None" = None
    fit: "Fit | None" = None
    is_found: bool = False
    sight: "VisionSupport | None" = None
    is_said_to_see: bool | None = None

    @property
    def summary(self) -> str:
        if self.provider != "local":
            return self.place or "remote"
        return "missing" if self.size is None else short_size(self.size)

    @property
    def should_load(self) -> bool:
        """Whether it is known to be a chat model that llama.cpp takes, and that the memory holds."""
        return bool(self.find and self.find.should_load and self.fit and self.fit.verdict != "too big")
