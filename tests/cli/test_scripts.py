import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tuffy_tui.core.errors import ProviderError
from tuffy_tui.engine import client

ROOT = Path(__file__).parents[2]


def test_without_a_compiler_the_fix_and_the_way_round_are_named_at_once(tmp_path):
    clone, tools = tmp_path / "a clone", tmp_path / "bin"
    shutil.copytree(ROOT / "scripts", clone / "scripts")
    shutil.copy(ROOT / "pyproject.toml", clone)
    tools.mkdir()
    (tools / "python3").symlink_to(os.path.realpath(sys.executable))
    for name in ("bash", "dirname"):
        (tools / name).symlink_to(shutil.which(name))
    run = subprocess.run(
        [clone / "scripts" / "run"], env={"PATH": str(tools)}, capture_output=True, text=True, check=False
    )
    assert (run.returncode, run.stdout, (clone / ".venv").exists()) == (1, "", False)
    assert "need a C++ compiler" in run.stderr
    assert "Fix: " in run.stderr
    assert "TUFFY_LOCAL=0" in run.stderr


def test_a_local_model_without_llama_cpp_names_the_command_that_builds_it(monkeypatch):
    monkeypatch.setattr(client, "find_spec", lambda _: None)
    with pytest.raises(ProviderError, match="TUFFY_LOCAL=1 scripts/run"):
        client.require_llama_cpp()
