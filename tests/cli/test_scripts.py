import os
import shutil
import subprocess
import sys
from importlib.util import module_from_spec, spec_from_file_location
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
    monkeypatch.setattr("tuffy_tui.core.extras.find_spec", lambda _: None)
    with pytest.raises(ProviderError, match="TUFFY_LOCAL=1 scripts/run"):
        client.require_llama_cpp()


@pytest.fixture
def install(tmp_path):
    """scripts/install.py, in a copy of what it reads."""
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    for name in ("pyproject.toml", "constraints.txt"):
        os.utime(shutil.copy(ROOT / name, tmp_path), (1, 1))
    spec = spec_from_file_location("install", tmp_path / "scripts" / "install.py")
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


@pytest.mark.parametrize("changed", ["pyproject.toml", "constraints.txt"])
def test_both_scripts_notice_a_stale_environment(install, changed):
    def verdicts():
        check = ["bash", "-c", '. "$0" && installed app', install.ROOT / "scripts" / "environment.sh"]
        return install.is_current("app"), subprocess.call(check) == 0

    install.STAMPS.mkdir(parents=True)
    (install.STAMPS / "app").write_text(f"{install.ROOT}\n")
    os.utime(install.STAMPS / "app", (100, 100))
    assert verdicts() == (True, True)
    (install.ROOT / changed).touch()
    assert verdicts() == (False, False)


def test_constraints_that_cannot_be_met_do_not_stop_an_installation(install, capsys):
    install.PYTHON.parent.mkdir(parents=True)
    install.PYTHON.write_text('#!/bin/sh\necho "$*"\ncase "$*" in *constraints.txt*) exit 1; esac\n')
    install.PYTHON.chmod(0o755)
    install.install_tested_versions(["numpy>=2"])
    first, second = install.LOG.read_text().splitlines()
    assert first.endswith("constraints.txt numpy>=2")
    assert second.endswith("--prefer-binary numpy>=2")
    assert "Trying the newest" in capsys.readouterr().out
