import os
import sys
from itertools import pairwise
from pathlib import Path

import psutil
import pytest
from textual import events

from tests.support.server import Say
from tests.support.terminal import TUFFY, Terminal
from tests.support.user import running
from tuffy_tui.app.commands.command import is_shell_line
from tuffy_tui.core.attachments import Attachment, joined
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.mentions import as_mention, mentions_in, unquoted
from tuffy_tui.ui.composer.editor import editor_command
from tuffy_tui.ui.composer.paste_detection import PasteDetector

NOTES = Attachment("file", "docs/my notes.txt", "The [b]word is heron.")
LONG = "".join(f"line {number}\n" for number in range(40))


@pytest.fixture(autouse=True)
def notes(home):
    Path("docs").mkdir()
    Path(NOTES.name).write_text(NOTES.text + "\n")


@pytest.mark.parametrize("path", ["a.py", "my notes.txt", 'say "hi".txt', "it's here.md", "北京/[1].md"])
def test_a_path_is_spelled_so_that_it_reads_back(path):
    assert [each.path for each in mentions_in([f"me@example.org, see {as_mention(path, is_final=True)}now"])] == [path]
    assert unquoted(as_mention(path, is_final=True)) == unquoted(path.replace(" ", "\\ ")) == path


def test_only_one_plain_line_after_an_exclamation_mark_is_run():
    lines = ["!ls", "! ls -l\n", "!", "![a](b.png)", "!!! note", "!= means what?", "!a\nb", " !ls"]
    assert list(filter(is_shell_line, lines)) == lines[:2]


async def test_a_file_is_picked_counted_sent_first_and_shown_under_the_message(server):
    async with running() as user:
        await user.press(*"See @mynot", "tab")
        await user.sees("docs/my notes.txt  ~", "tokens ✕")
        await user.press("?")
        message = joined([NOTES], 'See @"docs/my notes.txt" ?')
        await user.until(lambda: user.chat.draft.text == message)
        await user.press("enter")
        await user.sees("Fine.", "▸ docs/my notes.txt · 21 characters")
        assert (server.sent()[-1], user.attached, "heron" in user.screen) == (message, [], False)
        await user.rests()  # The end of the reply moves the rows above it.
        await user.click("▸ docs/my")
        await user.sees("│ The [b]word is heron.")
        await user.press("alt+up")
        await user.until(lambda: user.view.composer.message == message)
        await user.press("escape")
        await user.until(lambda: not user.view.composer.message)
        await user.press("up")
        assert user.attached == [NOTES]


async def test_a_mention_attaches_unless_it_may_be_a_secret_or_a_paste_names_a_file_elsewhere(server):
    Path("a.txt").write_text("A")
    Path("../outside.txt").write_text("B")
    Path(".env").write_text("KEY=1")
    async with running() as user:
        await user.send(typed := "@bob: not @../outside.txt, but @a.txt?")
        await user.sees("Fine.")
        assert server.sent()[-1] == joined([Attachment("file", "a.txt", "A")], typed)
        await user.paste("And @.env")
        await user.sees(".env may hold secrets, so it was not attached")
        assert user.attached == []


async def test_a_long_paste_folds_and_can_be_read_removed_and_unfolded(server):
    async with running(size=(80, 24)) as user:
        await user.press("a")
        await user.paste(LONG.replace("\n", "\r\n"))
        assert (user.draft, user.attached) == ("a", [Attachment("paste", "", LONG)])
        await user.click(" ✕ ")
        await user.sees("Removed Pasted text")
        await user.press("ctrl+z")
        await user.click("Pasted text  40 lines")
        await user.sees("line 0", "Edit as text")
        await user.press("e")
        assert (user.draft, user.attached) == (f"{LONG}\n\na", [])


async def test_a_paste_without_brackets_folds_whole_however_it_is_cut(server):
    async with running() as user:
        await user.paste("Mine ")
        burst = PasteDetector()
        for number, (start, end) in enumerate(pairwise([0, 37, 38, 39, 80, 200, 201, 202, len(LONG)])):
            passed = []
            for character in LONG[start:end]:
                key = events.Key({"\n": "enter", " ": "space"}.get(character, character), character)
                key.time = number * 0.05
                passed += [] if burst.hold(key) else [key]
            for event in passed + burst.release():
                user.view.composer.post_message(event)
        await user.until(lambda: (user.draft, user.attached) == ("Mine ", [Attachment("paste", "", LONG)]))


async def test_attachments_outlive_a_command_a_switch_a_refused_send_and_the_app(server):
    async with running(model="cramped") as user:
        await user.ask("One")
        first = user.chat.agent.id
        await user.send(f"/attach {NOTES.name}")
        await user.until(lambda: user.attached)
        await user.paste(LONG * 20)
        await user.send("/sidebar")
        await user.sees("tokens · searched")
        user.view.composer.set_text(typed := "Why? " * 900 + "Say.")  # What is typed cannot be searched.
        await user.sees("Will not fit: ~", "with room for")
        await user.press("enter")
        await user.sees("Nothing was sent")
        message = joined([NOTES, Attachment("paste", "", LONG * 20)], typed)
        await user.until(lambda: user.chat.draft.text == message)
        await user.press("ctrl+n")
        await user.sees("lists the commands")
        assert user.view.composer.message == ""
        user.chats.open(first)
        await user.until(lambda: user.view.composer.message == message)
    async with running(resume_latest=True) as user:
        assert user.view.composer.message == message


async def test_a_message_waits_for_its_command_and_escape_ends_one(server):
    async with running() as user:
        await user.paste("!until [ -e go ]; do sleep 0.05; done; ls docs; exit 2")
        await user.sees("Enter runs this command in")
        await user.press("enter")
        await user.send("Why?")
        await user.sees("sent as soon as")
        Path("go").touch()
        await user.sees("Fine.")
        assert server.sent()[-1].endswith('exit 2">\nmy notes.txt\n[Exit status 2.]\n</output>\n\nWhy?')
        await user.send("!echo $$ > pid; echo be''gun; exec sleep 600")
        await user.sees("│ begun")
        await user.press("escape")
        assert user.attached[0].text == "begun\n[Stopped before its end.]"
        await user.until(lambda: not psutil.pid_exists(int(Path("pid").read_text())))


def test_the_editor_is_found_as_people_name_it(monkeypatch):
    (program := Path("my editor").resolve()).touch(0o700)
    monkeypatch.setenv("EDITOR", "no-such-editor -w")
    for visual, expected in ((str(program), []), (f"'{program}' --wait", ["--wait"])):
        monkeypatch.setenv("VISUAL", visual)
        assert editor_command() == [str(program), *expected]
    monkeypatch.setenv("VISUAL", "")
    with pytest.raises(UsageError, match="EDITOR names no-such-editor, which was not found"):
        editor_command()


def test_the_draft_goes_through_an_editor_while_a_reply_goes_on(server):
    Path("edit.py").write_text(
        "import sys, pathlib\n"
        "path = pathlib.Path(sys.argv[1])\n"
        "path.write_text(path.read_text() + input('Add: ') + '\\n', 'utf-16')\n"
        "pathlib.Path('used').write_text(str(path))\n"
    )
    server.will(say := Say("Half", hold=True))
    with Terminal(TUFFY, VISUAL=f"'{sys.executable}' edit.py") as terminal:
        terminal.wait_for("● alpha")
        terminal.send("One")
        terminal.wait_for("Half")
        terminal.type("Begun")
        terminal.wait_for("Begun")
        terminal.type("\x07")
        terminal.wait_for("Add: ")
        say.release.set()
        terminal.type("and ended\n")
        terminal.wait_until(lambda: terminal.is_raw)
        terminal.wait_for("  and ended")
        terminal.type("\r")
        terminal.wait_for("Fine.")
    assert server.sent()[-1] == "Begun\nand ended"
    assert not os.path.lexists(Path("used").read_text())
