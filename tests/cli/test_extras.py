import shlex
import sys

import pytest

from tuffy_tui.core import extras


@pytest.mark.parametrize(
    ("file", "has_pip", "start"),
    [
        ("pyvenv.cfg", True, "{python} -m pip install"),
        ("pipx_metadata.json", True, "pipx inject tuffy-tui-next"),
        ("pipx_metadata.json", False, "pipx inject tuffy-tui-next"),
        ("uv-receipt.toml", False, "uv pip install --python {python}"),
    ],
)
def test_the_command_suits_the_installer(tmp_path, monkeypatch, file, has_pip, start):
    (prefix := tmp_path / "tuffy-tui-next").mkdir()
    (prefix / file).touch()
    monkeypatch.setattr(sys, "prefix", str(prefix))
    monkeypatch.setattr(extras, "has_modules", lambda _: has_pip)
    *installer, package = shlex.split(extras.install_command("vision"))
    assert installer == [word.format(python=sys.executable) for word in start.split()]
    assert package.startswith("pillow>=")


def test_on_windows_a_version_range_is_no_redirection(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert extras.command_line([r"C:\env\python.exe", "-m", "pip", "a>=1,<2"]) == r'C:\env\python.exe -m pip "a>=1,<2"'
