"""Recording what commands do to the working folder, for `/undo`, `/redo` and `/diff`."""

import os
import threading
import time
from collections.abc import Container
from dataclasses import replace
from pathlib import Path

from tuffy_tui.agent.history.file_changes import change_between
from tuffy_tui.core.entries import Changed, Checkpoint
from tuffy_tui.core.paths import Paths, shown_path
from tuffy_tui.core.read_guard import real_path
from tuffy_tui.tools.base import Access
from tuffy_tui.tools.files.snapshot import FileChange, Snapshot
from tuffy_tui.tools.files.versions import is_folder

# In a shorter command, nobody has turned to their editor and saved a file.
SECONDS_TO_EDIT = 1.0


class Checkpoints:
    """Copies the folder before each command of one task, and compares it afterwards."""

    def __init__(self, folder: Path, paths: Paths) -> None:
        self._folder = folder
        self._home = real_path(Path.home())
        self._own = {real_path(each) for each in (*paths, paths.settings)}
        self._snapshot: Snapshot | None = None
        self._preparing: threading.Thread | None = None
        self._targets: set[Path] = set()
        self._writes_only_targets = False
        self._started = 0.0

    def prepare(self) -> None:
        """Start the first copy in the background, so that `take` has to read only what changes in the meantime."""
        if not (self._snapshot or self._preparing):
            self._preparing = threading.Thread(target=self._copy, daemon=True)
            self._preparing.start()

    def take(self, access: Access) -> Checkpoint | None:
        """Copy the folder, and return the entry that goes before the command. `None` if that only reads. Blocks."""
        from tuffy_tui.tools.shell.parse import Script, parse
        from tuffy_tui.tools.shell.programs import is_read_only
        from tuffy_tui.tools.shell.targets import replaced_by, targets_of

        script = parse(access.target) if access.kind == "shell" else Script(is_opaque=True)
        if script.only_reads:
            return None
        self._targets, self._writes_only_targets = targets_of(script, self._folder)
        named = {*self._targets, *map(real_path, replaced_by(script, self._folder))}
        if self._preparing:
            self._preparing.join()
        snapshot = self._copy({folder for path in named for folder in path.parents})
        uncovered = {path for path in named if os.path.lexists(path) and not snapshot.covers(path)}
        for folder in snapshot.skipped:
            if not self._writes_only_targets or self._is_targeted(folder):
                uncovered.add(folder)
        names = [self._shown(path) for path in sorted(uncovered)]
        if any(command.name == "git" and not is_read_only(command) for command in script.commands):
            names.append("git's commits, branches and index")
        if script.has_background_job:
            names.append("what a background job wrote later")
        self._started = time.monotonic()
        return Checkpoint(is_start=True, uncovered=tuple(names))

    def compare(self) -> Checkpoint | None:
        """What has changed since `take`, if anything may have. Blocks."""
        assert self._snapshot
        is_slow = time.monotonic() - self._started >= SECONDS_TO_EDIT
        changes, uncopied = self._snapshot.changes()
        if self._writes_only_targets:  # Anything else is someone else's doing.
            changes = [each for each in changes if self._is_targeted(each.path)]
            uncopied = list(filter(self._is_targeted, uncopied))
        recorded = tuple(self._recorded(each, is_slow=is_slow) for each in changes)
        checkpoint = Checkpoint(recorded, tuple(map(self._shown, uncopied)), self._snapshot.is_partial)
        return None if checkpoint == Checkpoint() else checkpoint

    def _copy(self, wanted: Container[Path] = ()) -> Snapshot:
        self._snapshot = Snapshot(self._folder, self._is_private, wanted, self._snapshot)
        return self._snapshot

    def _recorded(self, change: FileChange, *, is_slow: bool) -> Changed:
        # Undoing a deletion, or removing a folder once it is empty, can cost nobody an edit.
        is_saved = change.after is not None and not is_folder(change.after)
        is_doubtful = is_slow and is_saved and not self._is_targeted(change.path)
        return replace(change_between(*change), is_doubtful=is_doubtful)

    def _is_targeted(self, path: Path) -> bool:
        """Whether the command names the path, a folder that holds it, or something in it."""
        targets = self._targets
        return not targets.isdisjoint((path, *path.parents)) or any(path in each.parents for each in targets)

    def _shown(self, path: Path) -> str:
        name = shown_path(path, str(self._folder))
        return f"{name}/" if os.path.isdir(path) else name  # noqa: PTH112

    def _is_private(self, path: Path) -> bool:
        """Whether other programs write there all the time, so that an undo must not put their files back."""
        is_for_programs = path.name.startswith(".") or path.name in ("Library", "AppData", "snap")
        return path in self._own or (is_for_programs and path.parent == self._home) or len(path.parts) <= 2
