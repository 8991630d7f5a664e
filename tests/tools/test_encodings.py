"""Every way of reading a file agrees on its text, and an edit changes only its span."""

import random
from pathlib import Path

import pytest

from tests.support.jobs import Bench
from tuffy_tui.text.encoding import decode_file, is_binary
from tuffy_tui.tools.attaching import files
from tuffy_tui.tools.base import ToolError
from tuffy_tui.tools.files.find import search_files
from tuffy_tui.tools.files.read import read_file
from tuffy_tui.tools.files.write import edit_file, write_file
from tuffy_tui.workspace.files import read_text

WESTERN = "Le café coûte 3 €, größer als früher.\nÇa va, señor?\n"
RUSSIAN = "Сегодня утром мы обсудили план работы на следующую неделю и решили перенести встречу.\n"
JAPANESE = "今日の会議は午後三時から始まります。資料は事前に読んでおいてください。\n"
CHINESE = "今天的会议将在下午三点开始，请大家提前阅读材料，并准备好自己的问题。\n"
KOREAN = "오늘 회의는 오후 세 시에 시작합니다. 자료를 미리 읽고 질문을 준비해 주세요.\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((WESTERN, each) for each in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")),
        *((RUSSIAN, each) for each in ("utf-8", "cp1251", "koi8-r", "utf-16-le")),
        *((JAPANESE, each) for each in ("utf-8", "utf-16", "shift-jis", "euc-jp")),
        (CHINESE, "gbk"),
        (KOREAN, "euc-kr"),
        ("Paweł,Łódź\nMałgorzata,Gdańsk\n", "cp1250"),
        ("สมชาย,กรุงเทพมหานคร\n", "cp874"),
        ("Price of the weekly shopping,£42.50\nRent for the month,£900\n", "cp1252"),
        ("plain +AGEAYgBj- ~{<:Ky2~}\n", "ascii"),
        ("\x1b[31mfailed\x1b[0m\n", "ascii"),
    ],
)
async def test_attaching_reading_searching_and_editing_agree(text, encoding):
    def saved(first):
        return f"{first}\n{text}".replace("\n", "\r\n").encode(encoding)

    (path := Path("a.txt")).write_bytes(saved("name,note"))
    job, whole, line = Bench().job, f"name,note\n{text}", text.split("\n")[0]
    assert (await files.read("a.txt", Path.cwd())).text.strip() == read_text(path).strip() == whole.strip()
    assert (await read_file({"path": "a.txt"}, job)).text == whole
    assert f"a.txt:2: {line}" in (await search_files({"pattern": line[-3:]}, job)).text
    await edit_file({"path": "a.txt", "old": "name,note", "new": line}, job)
    assert path.read_bytes() == saved(line)


def test_valid_utf_8_is_never_misread():
    pieces = ["é", "Ã©", "北", "😀", "\n", "\x1b[0m", "\x1b$B", "\x08", "a" * 70, "+AGE-", "BM", "<meta charset='gbk'>"]
    dice = random.Random(0)
    for _ in range(300):
        text = "".join(dice.choices(dice.sample(pieces, 4), k=dice.choice([1, 3, 20, 5000])))
        assert decode_file(text.encode()) == text


async def test_an_edit_keeps_the_rarer_spelling_of_a_character_beside_it():
    rare = b"\x87\x90"
    assert rare.decode("cp932").encode("cp932") != rare
    (path := Path("a.txt")).write_bytes(JAPANESE.encode("cp932") + rare + b" old " + rare)
    await edit_file({"path": "a.txt", "old": "old", "new": "new"}, Bench().job)
    assert path.read_bytes() == JAPANESE.encode("cp932") + rare + b" new " + rare


@pytest.mark.parametrize("tool", [edit_file, write_file])
async def test_text_that_the_encoding_cannot_hold_is_refused(tool):
    (path := Path("a.txt")).write_bytes(RUSSIAN.encode("cp1251"))
    with pytest.raises(ToolError, match="cp1251, which has no '北'"):
        await tool({"path": "a.txt", "old": "план", "new": "北", "content": "北"}, Bench().job)
    assert path.read_bytes() == RUSSIAN.encode("cp1251")


@pytest.mark.parametrize(("rest", "encoding"), [("text", "utf-8"), ("<meta charset='gbk'>", "gbk")])
async def test_an_ascii_file_takes_new_text_as_utf_8_unless_it_declares_a_charset(rest, encoding):
    Path("a.html").write_text(f"old {rest}")
    await edit_file({"path": "a.html", "old": "old", "new": "é北"}, Bench().job)
    assert Path("a.html").read_bytes() == f"é北 {rest}".encode(encoding)


def test_the_odd_null_byte_does_not_make_a_log_binary():
    log = f"{WESTERN * 20}\0{WESTERN}"
    assert (is_binary(log.encode()), decode_file(log.encode()), is_binary(b"a\0\0")) == (False, log, True)
