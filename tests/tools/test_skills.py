import os
import re
from pathlib import Path

import pytest

from tests.support.jobs import Bench
from tuffy_tui.tools.base import ToolError
from tuffy_tui.tools.skills import skill_tool
from tuffy_tui.workspace.types import Skill


@pytest.fixture
def tool():
    folder = Path.cwd() / "pdf"
    (folder / "notes").mkdir(parents=True)
    (folder / "SKILL.md").write_text("---\ndescription: PDFs\n---\nUse qpdf.\n")
    (folder / "notes" / "forms.md").write_text("Fill forms. " * 100)
    for secret in (Path("secret.txt"), folder / ".env"):
        secret.write_text("hunter2")
    (folder / "link.md").symlink_to(Path.cwd() / "secret.txt")
    return skill_tool({"pdf": Skill("pdf", "PDFs", folder)})


async def test_a_skill_gives_its_body_and_names_its_other_files(tool):
    text = (await Bench().run(tool, name="PDF")).text
    assert text == f"Use qpdf.\n\nThe skill's other files, in {Path.cwd() / 'pdf'}: notes/forms.md"


async def test_a_long_file_comes_in_parts(tool):
    whole, file = "", "notes/forms.md"
    while file:
        text = (await Bench(room=400).run(tool, name="pdf", file=file)).text
        assert len(text) <= 400
        part, _, notice = text.partition("\n[Cut")
        whole, file = whole + part, "".join(re.findall('"(.*)"', notice))
    assert whole == "Fill forms. " * 100


@pytest.mark.parametrize("file", ["../secret.txt", "{}/secret.txt", "link.md", ".env", "notes", "gone", "pipe", "a\0"])
async def test_nothing_else_can_be_read(tool, file):
    os.mkfifo("pdf/pipe")
    with pytest.raises(ToolError, match=r"other files.*notes/forms\.md"):
        await Bench().run(tool, name="pdf", file=file.format(Path.cwd()))


async def test_an_unknown_name_lists_the_known_ones(tool):
    with pytest.raises(ToolError, match="The skills are pdf"):
        await Bench().run(tool, name="word")
    assert (await Bench().run(tool, name="list")).text == "The skills are pdf."
