import json

import pytest

from tuffy_tui.config.settings import Settings
from tuffy_tui.core.paths import Paths
from tuffy_tui.workspace.load import load_workspace


@pytest.fixture
def load(tmp_path):
    """Write files, under `work` (the project), `user` (the home folder) or `home` (Tuffy's), and load them."""
    (tmp_path / "work" / ".git").mkdir()

    def load(files=(), folder="work", is_trusted=True, settings=None):
        for name, content in dict(files).items():
            text = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_workspace(
            tmp_path / folder, tmp_path / "user", Paths.for_user(), settings or Settings(), is_trusted
        )

    return load
