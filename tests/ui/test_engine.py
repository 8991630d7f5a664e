"""One engine under the chats of a window, and the work that it does in the pauses."""

import asyncio
import re

import pytest
from textual.message_pump import MessagePump

from tests.support.sessions import engines, only, saved
from tests.support.user import running
from tuffy_tui.core.entries import Reply
from tuffy_tui.core.events import Progress, TextDelta
from tuffy_tui.ui.screen import ChatScreen

A_FEW = 70


@pytest.fixture(autouse=True)
def tiny_by_default(tiny, configure):
    preset = ("[models.tiny]", 'provider = "local"', f"model = '{tiny}'", "threads = 1", "context = 2048")
    configure('default_model = "tiny"', *preset, "[speed]", "background = true", "[sampling]", "max_tokens = 4")


def unread(session):
    usage = only(Reply, saved(session))[-1].usage
    return usage.input_tokens - usage.cached_tokens


async def test_chats_share_one_engine_and_each_gets_its_cache_back():
    async with running(no_tools=True) as user:
        (engine,), first = engines(), user.chat
        await user.ask("The river runs past the old mill and on to the sea. " * 3)
        first.enqueue("Hold", (may_end := asyncio.Event()).wait, is_a_turn=True)
        await user.press("ctrl+n")
        await user.sees("1 other chat at work")
        await user.ask("Hello")
        assert unread(user.chat.agent.id) < A_FEW
        may_end.set()
        await user.until(lambda: not first.provider.is_ready)
        await user.send(f"/resume {first.agent.id}")
        await user.until(lambda: user.chat is first and first.provider.is_ready)
        await user.ask("And then?")
        assert unread(first.agent.id) < A_FEW
        assert engines() == [engine]


@pytest.mark.parametrize("has_spare_core", [True, False])
async def test_the_spinner_rests_while_text_streams_from_a_model_on_every_core(has_spare_core, monkeypatch):
    monkeypatch.setattr("tuffy_tui.app.chat_status.has_spare_core", lambda: has_spare_core)
    async with running(no_tools=True) as user:
        await user.ask("Hello")
        user.chat.enqueue("Hold", (may_end := asyncio.Event()).wait, is_a_turn=True)
        await user.sees("Working")
        user.chat.emit(TextDelta("Once"))
        await user.sees("Writing")
        assert ("● Writing" in user.screen) != has_spare_core
        user.chat.emit(Progress("reading", "", 1, 900))
        await user.until(lambda: re.search("[⠋-⠿⠇] Reading", user.screen))
        may_end.set()


@pytest.mark.parametrize(
    ("has_spare_core", "event", "ticks_per_frame"),
    [(True, TextDelta("Once"), 1), (False, TextDelta("Once"), 2), (True, Progress("reading", "", 1, 900), 6)],
)
async def test_fewer_frames_are_drawn_while_a_model_needs_the_processor(
    has_spare_core, event, ticks_per_frame, monkeypatch
):
    def set_interval(screen, seconds, callback, **options):
        ticks.append(callback)
        return MessagePump.set_interval(screen, 3600, callback, **options)

    ticks, frames = [], []
    monkeypatch.setattr("tuffy_tui.app.chat_status.has_spare_core", lambda: has_spare_core)
    monkeypatch.setattr(ChatScreen, "set_interval", set_interval)
    async with running(no_tools=True) as user:
        await user.until(lambda: user.chat.provider and not user.chat.running)
        user.chat.enqueue("Hold", (may_end := asyncio.Event()).wait, is_a_turn=True)
        await user.until(lambda: user.chat.running)
        user.chat.emit(event)
        await user.pilot.pause()
        with monkeypatch.context() as patch:
            patch.setattr(user.view.transcript.feed, "draw", lambda: frames.append("frame"))
            for tick in ticks * 12:
                tick()
        assert len(frames) == 12 / ticks_per_frame
        may_end.set()


async def test_an_unloaded_model_comes_back_with_its_cache_when_typing_starts():
    async with running(no_tools=True) as user:
        await user.ask("Hello")
        await user.send("/unload")
        await user.sees("Unloaded")
        await user.until(lambda: not engines())
        await user.send("/unload")
        await user.sees("no local model loaded")
        user.view.composer.set_text("Again")
        await user.until(engines)
        await user.press("enter")
        await user.until(lambda: len(only(Reply, saved())) == 2)
        assert unread(None) < A_FEW
        assert len(engines()) == 1
