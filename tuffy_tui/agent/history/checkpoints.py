"""Recording what commands do to the working folder, for `/undo`, `/redo` and `/diff`. All of it blocks."""

from pathlib import Path

from tuffy_tui.agent.history.file_changes import change_of
from tuffy_tui.core.entries import Checkpoint
from tuffy_tui.core.paths import Paths, shown_path
from tuffy_tui.core.read_guard import real_path
from tuffy_tui.tools.base import Access
from tuffy_tui.tools.files.snapshot import Snapshot


class Checkpoints:
    """Copies the folder before each command of one task, and compares it afterwards."""

    def __init__(self, folder: Path, paths: Paths) -> None:
        self._folder = folder
        self._home = real_path(Path.home())
        self._own = {real_path(each) for each in (*paths, paths.settings)}
        self._snapshot: Snapshot | None = None

    def take(self, access: Access) -> bool:
        """Copies the folder before a command. False if the command only reads, and so needs none."""
        from tuffy_tui.tools.shell.destructive import replaced_by
        from tuffy_tui.tools.shell.parse import parse

        script = parse(access.target) if access.kind == "shell" else None
        if script and script.only_reads:
            return False
        at_risk = map(real_path, replaced_by(script, self._folder) if script else ())
        holding_them = {folder for path in at_risk for folder in path.parents}
        self._snapshot = Snapshot(self._folder, self._is_private, holding_them, self._snapshot)
        return True

    def compare(self) -> Checkpoint | None:
        """What has changed since `take`, if anything may have."""
        assert self._snapshot
        changes, uncopied = self._snapshot.changes()
        checkpoint = Checkpoint(
            tuple(change_of(each.path, each.before, each.after, each.mode, each.new_folders) for each in changes),
            tuple(shown_path(path, str(self._folder)) + "/" * path.is_dir() for path in uncopied),
            self._snapshot.is_partial,
        )
        return None if checkpoint == Checkpoint() else checkpoint

    def _is_private(self, path: Path) -> bool:
        """Whether other programs write there all the time, so that an undo must not put their files back."""
        is_for_programs = path.name.startswith(".") or path.name in ("Library", "AppData", "snap")
        return path in self._own or (path.parent == self._home and is_for_programs) or path.parent == Path("/")
