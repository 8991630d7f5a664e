import os
import re
from pathlib import Path

import pytest

from tests.support.jobs import Bench
from tuffy_tui.core.secret_files import is_secret
from tuffy_tui.tools.base import Access, ToolError
from tuffy_tui.tools.files.read import read_file


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
async def test_a_file_comes_as_plain_text(codec):
    Path("a.txt").write_bytes("café\r\nform\ffeed".encode(codec))
    output = await read_file({"path": "a.txt"}, Bench().job)
    assert (output.text, output.outcome) == ("café\nform\ffeed", "2 lines")


async def test_the_permit_sees_where_a_path_really_leads(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("link").symlink_to(tmp_path / "outside")
    Path("loop").symlink_to("loop")
    bench = Bench(allows=lambda access: False)
    for path in ("link", "~/outside", "../outside"):
        with pytest.raises(ToolError, match="denied"):
            await read_file({"path": path}, bench.job)
    with pytest.raises(ToolError, match=r"denied|not a usable path"):
        await read_file({"path": "loop/../link"}, bench.job)
    assert set(bench.asked) == {Access("read", str(tmp_path / "outside"))}


async def test_a_link_put_in_while_the_user_decides_is_not_followed(tmp_path):
    (tmp_path / "outside").write_text("private")
    bench = Bench(allows=lambda access: Path("a").symlink_to(tmp_path / "outside") or True)
    with pytest.raises(ToolError, match="changed"):
        await read_file({"path": "a"}, bench.job)


async def test_pages_fit_and_join_up():
    Path("a").write_text(text := "".join(f"line {number}\n" for number in range(1, 201)))
    job, read, start = Bench(room=300).job, "", 1
    while start:
        page = (await read_file({"path": "a", "start_line": start}, job)).text
        assert len(page) <= 300
        body, _, note = page.partition("[")
        read, start = read + body, note and int(re.search(r'read_file\(path="a", start_line=(\d+)\)', note)[1])
    assert read == text
    with pytest.raises(ToolError, match="only 200 lines"):
        await read_file({"path": "a", "start_line": 201}, job)


async def test_an_enormous_line_says_how_to_get_its_rest_and_the_next():
    Path("a").write_text("x" * 50_000 + "\nlast\n")
    job = Bench(room=1000).job
    page = (await read_file({"path": "a"}, job)).text
    (saved, start), following = re.findall(r'path="(.+?)", start_line=(\d+)', page)
    assert len(page) <= 1000 and page.startswith("x" * 400) and following == ("a", "2")
    assert (await read_file({"path": saved, "start_line": int(start)}, job)).text.startswith("x" * 400)


@pytest.mark.parametrize(
    ("path", "complaint"),
    [
        (".", "is a folder"),
        ("binary", "binary file"),
        ("pipe", "device, pipe or socket"),
        ("large", "over the limit of 100 bytes"),
        ("a\0b", "not a usable path"),
        ("n" * 300, "too long"),
        ("large/child", "does not exist"),
    ],
    ids=lambda value: repr(value[:12]),
)
async def test_what_is_not_a_text_file_is_refused(path, complaint):
    Path("binary").write_bytes(b"\x89PNG\0\0")
    Path("large").write_text("x" * 101)
    os.mkfifo("pipe")
    with pytest.raises(ToolError, match=complaint):
        await read_file({"path": path}, Bench(max_file_size=100).job)


async def test_a_missing_file_suggests_near_names_and_an_empty_one_says_so():
    Path("src").mkdir()
    for name in ("src/parser.py", "other.txt"):
        Path(name).touch()
    with pytest.raises(ToolError, match=r"Did you mean src/parser.py\?"):
        await read_file({"path": "parsre.py"}, Bench().job)
    assert "empty" in (await read_file({"path": "other.txt"}, Bench().job)).text


def test_secrets_are_known_by_their_paths():
    secret = ".env .ENV.local prod.env .envrc id_ed25519 tls.key a.pem .netrc .npmrc .pypirc .ssh .ssh/config"
    secret += " .aws/credentials .config/gcloud/adc.json .docker/config.json tuffy/keys.json"
    plain = ".env.example .env.local.sample example.env env.py .venv/x.py id_rsa.pub secrets.py config.json"
    assert [name for name in f"{secret} {plain}".split() if is_secret(Path("/home/me", name))] == secret.split()
