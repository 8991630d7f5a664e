import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tuffy_tui.workspace.instructions import instructions_for
from tuffy_tui.workspace.types import Skill, Workspace

ROOT = Path(__file__).parents[2]


def agents(owner, word, **server):
    files = {
        "system-prompt.md": f"Be {word}.",
        "models.json": {"default": "m", "models": {"m": {"model": word, "baseUrl": "http://x/v1", "apiKeyEnv": "K"}}},
        "mcp.json": {"mcpServers": {"s": {"command": word, "args": ["${env:PATH}"], **server}}},
        "skills/k/SKILL.md": f"---\nname: k\ndescription: {word}\n---\nBody",
        "agents/p.md": f"---\ntools: Read\n---\n{word}",
    }
    return {f"{owner}/.agents/{name}": content for name, content in files.items()}


def words(space):
    found = (space.presets["m"].model, space.mcp_servers["s"].command, space.skills["k"].description)
    return {space.persona[3:-1], *found, space.profiles["p"].prompt}


def test_the_project_beats_home_once_it_is_trusted(load):
    beside = {"home/mcp.json": {"mcpServers": {"s": {"command": "config"}, "other": {"command": "config"}}}}
    trusted = load(beside | agents("user", "mine") | agents("work", "theirs") | {"work/AGENTS.md": "Use tabs."})
    untrusted = load(is_trusted=False)
    assert (words(trusted), words(untrusted), trusted.problems) == ({"theirs"}, {"mine"}, ())
    assert (trusted.mcp_servers["other"].command, trusted.default_model) == ("config", "m")
    assert untrusted.instructions == (("AGENTS.md", "Use tabs."),)
    assert (untrusted.gated, untrusted.fingerprint) == (trusted.gated, trusted.fingerprint)
    assert trusted.gated == (
        "MCP server s: theirs '${env:PATH}'",
        "Model m: theirs at http://x/v1, with the key in K",
        *("Default model: m", "1 skill", "1 profile", "A system prompt of its own"),
    )


def test_the_fingerprint_follows_only_what_starts_programs_or_sends_things(load, monkeypatch):
    first = load(agents("work", "a")).fingerprint
    monkeypatch.setenv("PATH", "elsewhere")
    harmless = {"work/.agents/system-prompt.md": "New", "work/.agents/agents/q.md": "New", "work/AGENTS.md": "New"}
    assert load(harmless | agents("user", "b")).fingerprint == first
    changes = [
        agents("work", "a", env={"TOKEN": "1"}),
        agents("work", "a", env={"TOKEN": "2"}),
        {"work/.mcp.json": {"mcpServers": {"h": {"url": "http://x", "headers": {"A": "${K}"}}}}},
        {"work/.agents/models.json": {"default": "m", "m": {"model": "a", "baseUrl": "http://y/v1", "apiKeyEnv": "K"}}},
        {"work/.agents/agents/q.md": "---\nmodel: openai:gpt\n---"},
        {"work/.agents/agents/q.md": "---\nmodel: m\nendpoint: http://z\n---"},
    ]
    assert len({first, *(load(change).fingerprint for change in changes)}) == 7


def test_plain_instructions_and_the_home_folder_need_no_trust(load):
    assert load({"work/AGENTS.md": "Hi"}, is_trusted=False)[-2:] == ((), "")
    space = load(agents("user", "mine") | {"user/.agents/AGENTS.md": "Hi"}, folder="user", is_trusted=False)
    assert (words(space), space.gated, len(space.instructions)) == ({"mine"}, (), 1)


def test_instructions_run_from_home_and_the_root_down_to_the_folder(load, tmp_path):
    names = ("user/.agents/AGENTS.md", "work/agents.MD", "work/a/AGENTS.override.md", "work/a/b/AGENTS.md")
    others = ("AGENTS.md", "work/a/AGENTS.md", "work/c/AGENTS.md")
    space = load({name: name for name in (*names, *others)}, folder="work/a/b")
    assert (tuple(text for _, text in space.instructions), space.root) == (names, tmp_path / "work")


@pytest.mark.parametrize("target", ["private.md", "work/.env", "work/.npmrc", "work/prod.env", "work/notes.txt"])
def test_an_untrusted_link_cannot_pull_in_a_private_file(load, tmp_path, target):
    Path("AGENTS.md").symlink_to(tmp_path / target)
    untrusted, trusted = load({target: "hunter2"}, is_trusted=False), load()
    assert untrusted.instructions == () and "/trust" in str(untrusted.problems[0])
    assert trusted.instructions == (("AGENTS.md", "hunter2"),)
    assert untrusted.gated == trusted.gated != () and untrusted.fingerprint == trusted.fingerprint != ""


def test_pipes_devices_loops_and_huge_files_are_problems(load):
    load({"work/.agents/system-prompt.md": "x" * 2_000_000, "work/.agents/agents/p.md": "Fine"})
    os.mkfifo("AGENTS.md")
    Path(".mcp.json").symlink_to("/dev/zero")
    Path(".agents/models.json").symlink_to("models.json")
    Path(".agents/skills").write_text("not a folder")
    space = load()
    assert (len(space.problems), list(space.profiles)) == (5, ["p"])
    assert all(problem.remedy for problem in space.problems)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_as_windows_saves_them(load, encoding):
    files = {
        "work/.Agents/MCP.json": '{ // é\n"mcpServers": {"s": {"command": "a//b,]", /* "x" */},},}',
        "work/.Agents/Skills/k/skill.md": "\n---\nName: k\ndescription: Café: use when\n  asked: always\n---\nBody",
    }
    space = load({name: text.replace("\n", "\r\n").encode(encoding) for name, text in files.items()})
    assert (space.mcp_servers["s"].command, space.problems) == ("a//b,]", ())
    assert space.skills["k"].description == "Café: use when asked: always"


def test_the_manuals_examples_load(load):
    examples = re.findall(r"`(\.agents/\S+)`:\n\n```\w+\n(.*?)```", (ROOT / "docs/workspace.md").read_text(), re.DOTALL)
    space = load({f"work/{name}": text for name, text in examples})
    assert space.problems == () and space.presets and space.skills and space.profiles and space.mcp_servers


def test_an_empty_workspace_imports_nothing_slow():
    program = (
        "import sys, pathlib, tuffy_tui.tools.skills, tuffy_tui.tools.mcp.hub, tuffy_tui.workspace.load as it;"
        "it.load_workspace(pathlib.Path(), pathlib.Path('none'), it.Paths.for_user(), it.Settings(), True);"
        "print({'yaml', 'mcp', 'psutil'} & set(sys.modules))"
    )
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    assert subprocess.check_output([sys.executable, "-c", program], text=True, env=env) == "set()\n"


def test_the_deepest_instructions_are_kept_first_and_cuts_are_marked():
    space = Workspace(instructions=(("home", "h\n" * 500), ("root", "根\n" * 500), ("deep", "Use tabs.")))
    text, notes = instructions_for(space, 2048, has_skill_tool=True)
    assert len(text.encode()) <= 2048 / 8 * 3.6 and text.startswith("Instructions from root:\n根")
    assert text.endswith("for lack of room.]\n\nInstructions from deep:\nUse tabs.")
    assert [note[:16] for note in notes] == ["home is left out", "root is cut to 4"]
    assert instructions_for(space, 100_000, has_skill_tool=True)[1] == []


def test_the_index_of_skills_is_capped():
    space = Workspace(skills={f"s{n}": Skill(f"s{n}", "word " * 200, Path()) for n in range(100)})
    text, notes = instructions_for(space, 8192, has_skill_tool=True)
    left = 100 - text.count("\n- s")
    assert len(text) < 2000 and f"and {left} more" in text and f"{left} skills" in notes[0]
    assert instructions_for(space, 8192, has_skill_tool=False) == ("", [])
