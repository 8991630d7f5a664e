"""Snapshots of the main states. After a change that is meant, TUFFY_TEST_SNAPSHOTS=update writes them anew."""

import math
import os
from contextlib import aclosing
from pathlib import Path

import pytest

from tests.support.library import shelved
from tests.support.looks.frames import dress, faint_words, frame_of, settled
from tests.support.looks.snapshots import snapshot_of
from tests.support.looks.tours import TOURS, on_tour
from tests.support.user import running

SNAPSHOTS = Path(__file__).with_name("snapshots")
MAIN_STATES = {
    "chat": ("empty", "streaming", "error", "compaction"),
    "tools": ("approval", "tool-calls"),
    "library": ("sessions", "search", "memory"),
    "guidance": ("help", "palette"),
}


@pytest.mark.parametrize("tour", MAIN_STATES)
async def test_the_main_states_look_as_they_did(tour, tmp_path, monkeypatch):
    # A scripted reply has a speed only if a busy machine delays it, and its rows would move the others.
    monkeypatch.setattr("tuffy_tui.agent.model.recorder.SHORTEST_TIMED_SECONDS", math.inf)
    seen = {}
    async with aclosing(on_tour(tour, tmp_path)) as states:
        async for user, state in states:
            if state in MAIN_STATES[tour]:
                seen[state] = ""
                await user.chat.agent.measure(user.chat.draft.upcoming)  # The app counts a draft only now and then.
                for size in ((60, 20), (120, 40)):
                    await user.pilot.resize_terminal(*size)
                    await settled(user)
                    seen[state] += snapshot_of(user) + "\n"
                assert faint_words(user, frame_of(user)) == {}
            if state == MAIN_STATES[tour][-1]:
                break
    for state in MAIN_STATES[tour]:
        if os.environ.get("TUFFY_TEST_SNAPSHOTS") == "update":
            (SNAPSHOTS / f"{state}.txt").write_text(seen[state], encoding="utf-8")
        assert seen[state] == (SNAPSHOTS / f"{state}.txt").read_text(encoding="utf-8"), __doc__


@pytest.mark.slow
@pytest.mark.parametrize("tour", [tour for tour in TOURS if tour not in ("first_run", "voice")])
async def test_all_text_has_enough_contrast_on_dark_and_on_light(tour, tmp_path):
    faint = {}
    async for user, state in on_tour(tour, tmp_path):
        for look in ("light", "dark"):
            await settled(user)
            await dress(user, look)
            await settled(user)
            faint |= {(state, look, text): ratio for text, ratio in faint_words(user, frame_of(user)).items()}
    assert faint == {}


def style_at(user, text):
    x, y = user.place_of(text)
    return frame_of(user)[y][x]


@pytest.mark.parametrize("look", ["terminal", "no-color"])
async def test_the_chosen_row_shows_without_tints(server, monkeypatch, look):
    if look == "no-color":
        monkeypatch.setenv("NO_COLOR", "1")
    for title in ("Other", "Chosen"):
        shelved(title, "Q", "A")
    async with running((60, 20)) as user:
        await dress(user, look)
        for key, chosen, other in (("ctrl+r", "Chosen", "Other"), ("ctrl+p", "/help", "/new")):
            await user.press(key)
            await user.sees(chosen, other)
            await settled(user)
            one, two = style_at(user, chosen), style_at(user, other)
            assert abs(sum(one.paper) - sum(two.paper)) > 300 or (one.style.underline and not two.style.underline)
            await user.press("escape")


async def test_a_preview_that_starts_inside_a_code_block_draws_code_as_code(server):
    code = "\n".join(f"    total = __base__ * {number}  # Step" for number in range(40))
    shelved("Sums", "Add them", f"```python\n{code}\n    return __needle__\n```\n\nThat is **all**.")
    async with running() as user:
        await user.press("ctrl+r")
        await user.sees("1 chat")
        await user.paste("needle")
        await user.sees("1 found", "    return __needle__", "That is all.")
        assert ("```" in user.screen, "copy" in user.screen) == (False, False)


async def test_the_attachment_bar_is_as_high_as_its_rows_after_each_resize(tmp_path):
    async with aclosing(on_tour("attaching", tmp_path)) as states:
        user, _ = await anext(states)
        bar = user.view.attacher.bar
        for size, rows in (((60, 20), 2), ((120, 40), 7)):
            await user.pilot.resize_terminal(*size)
            await user.until(lambda rows=rows: bar.size.height == len(bar.content.split()) == rows)
