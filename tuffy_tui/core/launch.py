"""What one launch asks for, over config.toml."""

from dataclasses import dataclass
from pathlib import Path

from tuffy_tui.core.messages import Sampling


@dataclass(frozen=True)
class Launch:
    folder: Path
    model: str | None = None
    resume: str | None = None
    resume_latest: bool = False
    context: int | None = None
    sampling: Sampling = Sampling()
    verbose: bool = False
    debug: bool = False
