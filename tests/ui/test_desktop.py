from pathlib import Path

import pytest

from tests.support.pictures import stand_in
from tuffy_tui.ui.desktop import copy

OFFERED = "Offered it to the terminal's clipboard. If nothing pastes, hold Shift and select it."


@pytest.mark.parametrize(
    ("variables", "working", "told"),
    [
        ("WAYLAND_DISPLAY", ["wl-copy"], "Copied it."),
        ("WAYLAND_DISPLAY DISPLAY", ["xsel"], "Copied it."),
        ("TMUX DISPLAY", ["tmux", "xclip"], "Copied it."),
        ("TMUX SSH_TTY", ["tmux"], "Copied it to tmux."),
        ("TMUX DISPLAY", [], OFFERED),
        ("SSH_TTY", [], OFFERED),
    ],
)
def test_a_copy_tries_each_route_and_claims_only_what_is_known(tmp_path, monkeypatch, variables, working, told):
    for name in ("pbcopy", "wl-copy", "xclip", "xsel", "tmux"):
        stand_in(tmp_path / "bin", monkeypatch, name, f"cat > {name}" if name in working else "exit 1")
    for name in variables.split():
        monkeypatch.setenv(name, "set")
    assert copy("北京", "it") == told
    assert {path.name: path.read_text("utf-8") for path in Path().iterdir()} == dict.fromkeys(working, "北京")
