import re

import pytest

from tests.support.server import Say
from tests.support.user import running
from tuffy_tui.core.messages import Sampling

FILLER = "Some words to fill the window. "


async def compacted(user, server):
    server.will("Noted.", FILLER * 20, FILLER * 20, "Short.")
    for text in ("The gate code is 4719.", "Second", "Third", "Fourth"):
        await user.ask(text)
    await user.ask("/compact the gate")
    await user.sees("◆ Summarised", "you asked")


def dimmed(user):
    return [item.text[:6] for item in user.view.transcript.items if item.is_dimmed]


@pytest.mark.slow
async def test_a_summary_is_edited_and_reverted_and_what_it_stands_for_is_dimmed(server):
    async with running(model="cramped") as user:
        await compacted(user, server)
        assert (dimmed(user)[1:3], "Fourth" in dimmed(user), "the gate" in server.sent()[-1]) == (
            ["The ga", "Noted."],
            False,
            True,
        )
        await user.click("◆ Summarised")
        await user.click("edit")
        await user.sees("The summary that the model sees")
        await user.press(*"Mine", "space", "escape")
        await user.sees("Esc again discards")
        await user.pilot.click(offset=(0, 0))
        await user.press("ctrl+q")
        await user.sees("you are editing is not saved")
        await user.press("escape", "ctrl+s")
        await user.sees("You edited the summary")
        await user.ask("Next")
        await user.ask("/undo")
        await user.ask(" again")
        assert "\nMine - They talked.\n" in server.sent()[1]
    async with running(resume_latest=True) as user:
        assert dimmed(user)
        await user.ask("/summary revert")
        await user.sees("Reverted a compaction")
        await user.ask("Last")
        assert (dimmed(user), server.sent()[1]) == ([], "The gate code is 4719.")


@pytest.mark.slow
async def test_a_pinned_message_stays_and_a_recalled_one_is_shown(server):
    async with running(model="cramped") as user:
        await user.ask("Always answer in French.")
        await user.ask("/pin")
        await user.sees("⚑ pinned")
        await compacted(user, server)
        await user.ask("What is the gate code?")
        await user.sees("Recalled 1 passage")
        assert ("Always answer in French." in server.sent()[1], "4719" in server.sent()[-1]) == (True, True)
        await user.send("/pin list")
        await user.click("Always answer in French.")
        await user.press("escape")
        await user.ask("Now?")
    assert "French" not in str(server.sent())


async def test_esc_ends_a_summary_and_changes_nothing(server):
    server.will(FILLER * 30)
    server.summaries.append(Say("Half a summ", hold=True))
    async with running(model="cramped") as user:
        await user.ask("One")
        await user.send("/compact")
        await user.sees("Summarising 2 messages", "Half a summ")
        await user.press("escape")
        await user.sees("No summary was made")
        assert dimmed(user) == []


@pytest.mark.parametrize("size", [(120, 40), (60, 20)])
async def test_context_shows_the_next_request_piece_by_piece(tiny, size):
    async with running(size, model=str(tiny), no_tools=True, sampling=Sampling(max_tokens=3)) as user:
        await user.ask("A [b]question")
        used = user.chat.agent.status().context.used
        await user.send("/context")
        await user.sees(f"The next request: {used:,} of", "System prompt", "A [b]question")
        assert re.search(r"\b\d+  You  +A \[b\]question", user.screen)
        titles = re.findall(r"\d  (\w[\w ]*?  +)[^ │▁-█]", user.screen)
        assert len(titles) > 2 and len(set(map(len, titles))) == 1
        await user.press("end")
        await user.sees("<s><|im_start|>")
