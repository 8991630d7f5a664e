"""The manual must name what the code has."""

import re
import subprocess
import sys
from pathlib import Path

import tuffy_tui
from tuffy_tui.cli.arguments import make_parser
from tuffy_tui.config import settings
from tuffy_tui.ui.commands.registry import COMMANDS

ROOT = Path(__file__).resolve().parent.parent
PATHS = (ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/**/*.md"))
PAGES = {path: path.read_text(encoding="utf-8") for path in PATHS}


def page(name):
    return PAGES[ROOT / "docs" / f"{name}.md"]


def test_every_command_flag_setting_and_public_name_is_documented():
    rules = {name: rule for _, each in settings.PLAIN_TABLES.values() for name, rule in each.items()}
    rules |= settings.PRESET_RULES
    rules |= settings.LIMIT_RULES | settings.PRICE_RULES | settings.TOP_RULES | settings.TOOL_RULES
    for name, terms in {
        "using": [command.usage for command in COMMANDS.values()],
        "scripting": [*re.findall(r"--[a-z-]+", make_parser().format_help()), *tuffy_tui.__all__],
        "settings": list(rules),
    }.items():
        text = page(name).replace(r"\|", "|")  # A table escapes its cells' bars.
        assert [term for term in terms if f"`{term}" not in text] == []


def test_the_example_settings_are_valid(home):
    for example in re.findall(r"```toml\n(.*?)```", "".join(PAGES.values()), re.DOTALL):
        (home / "config.toml").write_text(example)
        read = settings.load_settings(home / "config.toml")
        assert (read.problems, len(read.models)) == ((), example.count("[models."))


def test_the_example_program_runs(server):
    (program,) = re.findall(r"```python\n(.*?)```", page("scripting"), re.DOTALL)
    assert subprocess.check_output([sys.executable, "-c", program], text=True).startswith("Fine.\ncompleted, ")


def anchors(text):
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", text)}


def test_links_lead_to_files_and_their_headings():
    for path, text in PAGES.items():
        for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
            target = (path.parent / name).resolve() if name else path
            assert target.exists(), (path.name, name)
            assert not anchor or anchor in anchors(PAGES[target]), (path.name, name, anchor)


def test_the_readme_links_to_every_page():
    readme = PAGES[ROOT / "README.md"]
    names = [path.relative_to(ROOT).as_posix() for path in ROOT.glob("docs/**/*.md")]
    assert [name for name in names if f"]({name})" not in readme] == []


def test_the_internals_pages_name_code_that_exists():
    text = "".join(PAGES[path] for path in ROOT.glob("docs/internals/*.md"))
    names = re.findall(r"`((?!src/)(?:\w+/)+(?:\w+\.py)?)`", text)  # src/ is a user's project, in examples.
    assert names
    assert [name for name in names if not ((ROOT / name).exists() or (ROOT / "tuffy_tui" / name).exists())] == []
