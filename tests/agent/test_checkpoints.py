"""What commands do to the folder is undone and redone like an edit."""

import asyncio
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.agents import calling, read, shell, write
from tests.support.headless import headless
from tests.support.sessions import result_of, until
from tests.support.terminal import tuffy
from tests.support.workspaces import put
from tuffy_tui import AgentSession
from tuffy_tui.agent.history import checkpoints, undo
from tuffy_tui.agent.history.file_changes import changes_in, diff_since
from tuffy_tui.app.updates import ChoiceWanted
from tuffy_tui.core.events import Notice
from tuffy_tui.tools.files import snapshot
from tuffy_tui.tools.shell import run

FILES = {"draft.txt": "draft\n", "src/a.py": "a = 1\n", "src/deep/b.py": "b = 2\n", "empty": "", "run.sh": "true\n"}


@pytest.fixture
async def chat(model):
    for name, text in FILES.items():
        put(Path(name), text)
    Path("run.sh").chmod(0o750)
    Path("src/deep").chmod(0o710)
    Path("link").symlink_to("src/a.py")
    Path("hollow").mkdir()
    model.set("[tools]", "confirm_destructive = false")
    async with await AgentSession.open(permissions="allow-all") as session:
        yield Chat(model, session)


class Chat:
    def __init__(self, model, session):
        self.model, self.session, self.history, self.folder = model, session, session.history, str(Path.cwd())

    async def run(self, *commands):
        self.model.will(*(calling(shell(command)) for command in commands), "Done.")
        return await result_of(self.session, "Go")

    async def undo(self, restores="all"):
        events, plan = [], await undo.plan_undo(self.history, self.folder)
        await undo.carry_out(plan, self.history, self.folder, events.append, restores=restores, is_edit=False)
        return " ".join(event.text for event in events if isinstance(event, Notice))

    async def redo(self):
        await undo.redo(self.history, self.folder, lambda _: None)


def tree():
    def contents(path):
        return path.readlink() if path.is_symlink() else path.is_dir() or path.read_bytes()

    return {str(path): (contents(path), path.lstat().st_mode) for path in (Path(), *Path().rglob("*"))}


COMMANDS = [
    "rm draft.txt run.sh empty",
    "rm -r src",
    "mv src lib",
    "echo DRAFT > draft.txt",
    "mkdir -p new/inner && echo x > new/inner/x && echo y > new/y",
    "rm draft.txt; mkdir draft.txt; echo x > draft.txt/x",
    "rm -r src; echo x > src",
    "cp run.sh copy.sh; printf '\\0\\377' > $'odd\\377 name'",
    "rm run.sh; false",
    "echo false > t && mv t run.sh",
    "mv draft.txt DRAFT.txt",
    "ln -sf run.sh draft.txt; ln -sfn nowhere link",
    "echo b > link; rm link; rmdir hollow",
    "mv src lib; ln -s lib src",
    "mkdir made; chmod 700 run.sh hollow .",
    "echo x > src/a.py; touch src/new; chmod -R a-w src",
    "cd src && cp -t deep a.py && mv deep/* .",
]


@pytest.mark.parametrize(
    "commands", [[each] for each in COMMANDS] + [random.Random(n).sample(COMMANDS, 3) for n in range(8)]
)
async def test_undo_and_redo_give_back_every_byte_and_mode(chat, commands):
    before = tree()
    await chat.run(*commands)
    after = tree()
    assert after != before
    assert await chat.undo() == ""
    assert tree() == before
    await chat.redo()
    assert tree() == after


async def test_a_new_folder_goes_with_the_file_that_it_was_made_for(chat):
    before = tree()
    chat.model.will(calling(write("new/a", "a"), write("other/b", "b"), shell("rm -r new")), "Done.")
    await result_of(chat.session, "Go")
    assert (await chat.undo(), tree()) == ("", before)


async def test_a_mode_that_the_user_set_later_stays(chat):
    await chat.run("echo x > run.sh; chmod 600 draft.txt")
    changes = changes_in(chat.history.entries)
    assert "to 600" in diff_since(changes[Path("draft.txt").resolve()][0], "draft.txt")
    for name in ("run.sh", "draft.txt"):
        Path(name).chmod(0o640)
    await chat.undo()
    assert (tree()["run.sh"], tree()["draft.txt"]) == ((b"true\n", 0o100640), (b"draft\n", 0o100640))


@pytest.fixture
def user_saves_meanwhile(monkeypatch):
    execute = run.execute

    async def slow(*arguments):
        put(Path("src/a.py"), "mine")
        return await execute(*arguments)

    monkeypatch.setattr(run, "execute", slow)
    monkeypatch.setattr(checkpoints, "SECONDS_TO_EDIT", 0)


async def test_what_the_user_saves_beside_a_plain_command_is_not_the_commands(chat, user_saves_meanwhile):
    assert (await chat.run("rm draft.txt; sleep 0")).modified_files == ("draft.txt",)
    assert (await chat.undo(), Path("src/a.py").read_text(), Path("draft.txt").exists()) == ("", "mine", True)


@pytest.mark.parametrize(
    ("command", "answer", "text"),
    [("rm draft.txt; awk ''", 0, "mine"), ("rm draft.txt; awk ''", 1, "a = 1\n"), ("awk ''", 0, "mine")],
)
async def test_what_may_be_the_users_is_restored_only_if_they_choose_it(
    chat, user_saves_meanwhile, command, answer, text
):
    chat.model.will(calling(shell(command)), "Done.")
    async with headless(permissions="allow-all") as user:
        user.answers.append(answer)
        await user.do("Go", "/undo")
        assert "by it or by you:\n  src/a.py" in user.got(ChoiceWanted)[0].text
    assert (Path("src/a.py").read_text(), Path("draft.txt").exists()) == (text, True)


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("find data -name '*.csv' -delete", "stays: data/."),
        ("echo x >> ../outside.txt", "outside.txt"),
        ("rm -r data", "data"),
        ("git init -q", "git's commits"),
        ("touch late &", "background job"),
    ],
)
async def test_what_a_command_can_change_unnoticed_is_named(chat, command, named):
    for name, text in {".gitignore": "data/", "data/raw/a.csv": "a", "../outside.txt": "a"}.items():
        put(name, text)
    await chat.run(command)
    assert named in await chat.undo()


async def test_a_crash_in_a_command_is_told(chat):
    chat.model.will(calling(shell("rm draft.txt; touch ../started; sleep 60")))
    process = subprocess.Popen([sys.executable, "-m", "tuffy_tui", "--permissions", "allow-all", "-p", "Go"])
    try:
        await until(Path("../started").exists)
    finally:
        process.kill()
        process.wait()
    async with headless(resume_latest=True) as user:
        await user.do("/undo")
        assert any("closed while a command ran" in each.text for each in user.got(Notice))


@pytest.mark.parametrize(
    ("message", "call", "copies"),
    [
        ("Hello", read("run.sh"), 0),
        ("Please run the tests", read("run.sh"), 1),
        ("Hello", shell("ls"), 1),
        ("Hello", write("a", "a"), 1),
    ],
)
async def test_the_folder_is_copied_ahead_only_if_a_command_is_likely(chat, monkeypatch, message, call, copies):
    prepared = []
    monkeypatch.setattr(checkpoints.Checkpoints, "prepare", lambda _: prepared.append(1))
    chat.model.will(calling(call), "Done.")
    await result_of(chat.session, message)
    assert len(prepared) == copies


async def test_a_copy_made_ahead_is_refreshed_at_the_command(chat):
    async def approve(_):
        await asyncio.sleep(0.05)
        put(Path("draft.txt"), "saved while asked")
        return True

    chat.model.will(calling(shell("rm draft.txt")), "Done.")
    async with await AgentSession.open(approve=approve) as session:
        await result_of(session, "Go")
        await Chat(chat.model, session).undo()
    assert Path("draft.txt").read_text() == "saved while asked"


async def test_the_report_and_the_diff_cover_a_command(chat):
    result = await chat.run("rm draft.txt; echo 'a = 2' > src/a.py")
    assert sorted(result.modified_files) == ["draft.txt", "src/a.py"]
    assert result.work_report == "Changed draft.txt, src/a.py · not checked"
    assert "-a = 1\n+a = 2\n" in diff_since(changes_in(chat.history.entries)[Path("src/a.py").resolve()][0], "a.py")


async def test_only_that_turn_is_restored_and_later_edits_stay(chat, tmp_path):
    await chat.run("echo first > first.txt")
    await chat.run("rm draft.txt run.sh empty; echo x > src/a.py")
    put(Path("src/a.py"), "mine")
    put(Path("draft.txt"), "new draft")
    put(Path("src/deep/b.py"), "mine too")
    Path("run.sh").symlink_to(outside := put(tmp_path / "outside", "outside"))
    assert "3 files changed after that turn" in await chat.undo()
    texts = [
        Path(name).read_text() for name in ("first.txt", "src/a.py", "draft.txt", "src/deep/b.py", outside, "empty")
    ]
    assert texts == ["first\n", "mine", "new draft", "mine too", "outside", ""]


async def test_ignored_files_are_covered_git_is_left_alone_and_no_secret_is_exported(chat):
    subprocess.run(["git", "init", "-q"], check=True)
    for name, text in {".gitignore": "*.log\nbuild/\n.env\n", ".env": "A=1", "old.log": "old", "build/x": "x"}.items():
        put(Path(name), text)
    result = await chat.run("git add -A; echo x > old.log; echo B=2 > .env; sed -i s/x/y/ build/x")
    index = Path(".git/index").read_bytes()
    assert sorted(result.modified_files) == [".env", "old.log"]
    assert (await chat.undo()).startswith("A command also changed build/, which cannot be put back.")
    assert (Path(".env").read_text(), Path("old.log").read_text()) == ("A=1", "old")
    assert Path(".git/index").read_bytes() == index
    exported = tuffy("sessions", "export", result.session, "--json")[1]
    assert ("/old.log" in exported, "/.env" in exported) == (True, False)


@pytest.mark.parametrize(
    ("command", "named", "stays"),
    [
        ("tar czf a.tgz big; rm big; truncate -s 9 a.tgz", "a.tgz, big", "a.tgz"),
        ("mv big moved", "big, moved", "moved"),
        ("mv ../outside.txt .", "outside.txt", "outside.txt"),
        ("mkfifo pipe; chmod 600 big", "big, pipe", "pipe"),
    ],
)
async def test_what_cannot_be_put_back_is_named_and_nothing_is_lost(chat, monkeypatch, command, named, stays):
    monkeypatch.setattr(snapshot, "LARGEST_FILE", 50)
    put(Path("big"), "x" * 51)
    put(Path("../outside.txt"), "the only copy")
    for name in ("../outside.txt", *FILES):
        os.utime(name, (1, 1))
    await chat.run(command)
    assert named in await chat.undo()
    assert Path(stays).exists() and Path("run.sh").read_text() == "true\n"


async def test_a_folder_that_is_too_large_says_so_and_loses_nothing(chat, monkeypatch):
    monkeypatch.setattr(snapshot, "MOST_ENTRIES", 7)
    await chat.run("rm draft.txt; touch src/a.py")
    assert "too large" in await chat.undo()
    assert all(Path(name).read_text() == text for name, text in FILES.items())


async def test_a_stopped_command_is_covered(chat):
    turn = asyncio.create_task(chat.run("rm draft.txt; sleep 60"))
    while Path("draft.txt").exists():
        await asyncio.sleep(0.01)
    turn.cancel()
    await asyncio.wait([turn])
    await chat.undo()
    assert Path("draft.txt").read_text() == "draft\n"


async def test_a_home_folders_hidden_files_are_never_put_back(chat, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    put(Path(".browser/cookies"), "old")
    result = await chat.run("echo new > .browser/cookies; echo ls > .bash_history; rm draft.txt")
    assert result.modified_files == ("draft.txt",)


async def test_a_named_file_in_an_ignored_folder_is_covered(chat):
    for name, text in {".gitignore": "data/", "data/raw/a.csv": "a", "data/b.csv": "b"}.items():
        put(name, text)
    before = tree()
    await chat.run("rm data/raw/a.csv; echo gone > data/b.csv")
    assert (await chat.undo(), tree()) == ("", before)
