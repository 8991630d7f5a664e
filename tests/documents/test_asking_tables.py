"""Tables are queried wherever they are, and never guessed at."""

import json
from pathlib import Path

import pytest
import xlsxwriter

from tests.support.agents import calling
from tests.support.asking import NESTS, add_collection, last, mention
from tests.support.papers import HERON, KILN, padding, write_folder, write_sales
from tests.support.remote import far_away
from tests.support.server import preset
from tests.support.services import Answer, fake
from tests.support.sessions import events_of, only, result_of
from tuffy_tui import AgentSession
from tuffy_tui.agent.prefetch.dry_run import as_if_sent
from tuffy_tui.core.attachments import Attachment, joined
from tuffy_tui.core.events import Notice

SUM = "SELECT sum(amount) FROM sales"


async def test_a_table_in_a_folder_is_queried_for_a_summary_and_searched_for_a_word(server):
    total = write_sales(write_folder(others=0) / "sales.csv")
    with Path("papers/sales.csv").open("a") as file:
        file.write("\n3000,Atlantis,0")
    server.will(SUM, "Birds.", "A kiln.", "So.", SUM, "Nothing.", "Nothing.")
    async with await AgentSession.open(tools=False) as session:
        result = await result_of(session, await mention(session, "papers", "Summarise these"))
        assert [each.passage.kind for each in result.sources] == ["query", "notes", "notes", "text"]
        assert (str(total) in last(server), "9,North," in json.dumps(server.requests)) == (True, False)
        await result_of(session, "Which of these mention Atlantis or herons?")
    assert '"Atlantis" in exactly these: papers/sales.csv.' in last(server)
    assert '"herons" in exactly these: papers/birds.md.' in last(server)


async def test_text_is_read_although_the_first_file_of_its_folder_is_a_table(server):
    write_sales(write_folder(others=0) / "amounts.csv")
    async with await AgentSession.open(tools=False) as session:
        await result_of(session, await mention(session, "papers", "List all amounts"))
    assert KILN in json.dumps(server.requests)


async def test_tables_with_one_header_are_queried_together_and_those_left_out_are_named(server):
    folder = write_folder(others=0)
    for month in range(1, 13):
        write_sales(folder / f"m{month:02}.csv", rows=300)
    async with await AgentSession.open(tools=False) as session:
        await result_of(session, await mention(session, "papers", "What is the total amount?"))
    assert server.sent(0)[-1].count("From papers/m") == 10
    left_out = [name for name in (f"papers/m{n:02}.csv" for n in range(1, 13)) if name not in server.sent(0)[-1]]
    assert f"Any figure leaves out {', '.join(left_out)}." in last(server)


async def test_a_folder_of_tables_is_queried_whatever_the_words(server):
    Path("data").mkdir()
    total = write_sales("data/sales.csv")
    server.will(SUM)
    async with await AgentSession.open(tools=False) as session:
        await result_of(session, await mention(session, "data", "How much did we earn?"))
    assert f"The exact result:\nsum(amount)\n{total}" in last(server)


@pytest.mark.parametrize("is_attached", [True, False])
async def test_follow_ups_stay_with_the_table_of_a_collection(server, is_attached):
    write_sales(write_folder("deep/shelf") / "sales.csv")
    await add_collection(Path("deep/shelf"))
    server.will(SUM, "So.", "SELECT avg(amount) FROM sales", "So.", "SELECT max(amount) FROM sales")
    async with await AgentSession.open(tools=False) as session:
        question = "Sales amount by region?"
        await result_of(session, await mention(session, "shelf", question) if is_attached else question)
        await result_of(session, "And the mean?")
        await result_of(session, "And the highest?")
    assert "Its query was: SELECT avg(amount)" in server.sent(-2)[-1]
    assert "max(amount)\n330" in last(server)


async def test_a_collections_table_is_not_described_to_a_remote_host_without_consent(configure, monkeypatch):
    write_sales(write_folder() / "sales.csv")
    with fake("vllm") as there:
        configure(preset("there", far_away(there, monkeypatch), model="thinker"))
        await add_collection(Path("papers"))
        async with await AgentSession.open("there", tools=False) as session:
            there.will(Answer("No."))
            assert "not sent" in only(Notice, await events_of(session, "Sales amount by region?"))[-1].text
    assert "North" not in json.dumps(there.requests)


async def test_sheets_that_the_query_cannot_see_are_named(server):
    with xlsxwriter.Workbook("book.xlsx") as book:
        for number in range(40):
            sheet = book.add_worksheet(f"S{number}")
            for row, cells in enumerate([("order", "cost", "price"), *((n, n, n) for n in range(20))]):
                sheet.write_row(row, 0, cells)
    async with await AgentSession.open(tools=False) as session:
        await result_of(session, await mention(session, "book.xlsx", "Total cost?"))
    assert ("book_s39" in server.sent(0)[-1], "Any figure leaves out book.xlsx (book_s" in last(server)) == (
        False,
        True,
    )


async def test_some_lines_of_a_table_keep_its_header_and_are_queried(server):
    write_sales()
    server.will("SELECT count(amount) FROM data")
    async with await AgentSession.open(tools=False) as session:
        await result_of(session, await mention(session, "sales.csv:1001-3000", "How many?"))
    assert "count(amount)\n2000" in last(server)


@pytest.mark.parametrize(
    "attachment",
    [
        Attachment("paste", "", "\n".join(f"2026-01-01 12:00:00,{n % 900 + 100} INFO step {n}" for n in range(900))),
        Attachment("output", "git log sales.csv", padding(1, 60)),
    ],
)
async def test_a_log_is_no_table(server, attachment):
    attachment = attachment._replace(text=f"{attachment.text}\n{HERON}")
    async with await AgentSession.open(tools=False) as session:
        await result_of(session, joined([attachment], NESTS))
    assert (len(server.requests), HERON in last(server)) == (1, True)


async def test_the_tool_queries_the_tables_of_a_glob(model):
    total = write_sales(rows=30_000)
    async with await AgentSession.open("agent") as session:
        model.will(Answer("No."), calling(("query_table", {"sql": SUM})), Answer("So."))
        await result_of(session, await mention(session, "*.csv", "Total?"))
    assert str(total) in model.results()[-1]


@pytest.mark.parametrize(
    ("second", "ending"), [(SUM, "The query's result is: "), ("SELECT * FROM sales", "no total or")]
)
async def test_a_query_that_lists_too_many_rows_is_asked_for_again_once(server, second, ending):
    write_sales()
    server.will("SELECT amount FROM sales", second, "So.")
    async with await AgentSession.open(tools=False) as session:
        await result_of(session, await mention(session, "sales.csv", "What is the amount?"))
    assert ("too many rows" in server.sent(1)[-1], ending in last(server), len(server.requests)) == (True, True, 3)


async def test_a_table_attached_in_mid_chat_leaves_a_local_models_tools_as_they_were(tiny):
    write_sales()
    async with await AgentSession.open(str(tiny), context=8192, max_tokens=2) as session:
        builder, message = session.builder_for(session.model.provider), await mention(session, "sales.csv", "Total?")
        at_the_start = (await as_if_sent(builder, message)).conversation().setup
        await result_of(session, "Hello")
        before, later = builder.conversation().setup, (await as_if_sent(builder, message)).conversation().setup
    assert ("query_table" in {tool.name for tool in at_the_start.tools}, later) == (True, before)
