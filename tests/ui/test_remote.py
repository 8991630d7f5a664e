import re

import pytest

from tests.support.models import CHATML, tiny_model
from tests.support.remote import far_away, preset_for
from tests.support.server import Say, preset
from tests.support.services import Answer, Fail, Model, fake
from tests.support.user import running
from tuffy_tui.core.messages import Sampling
from tuffy_tui.core.paths import Paths


@pytest.fixture
def anthropic(monkeypatch):
    """Known by its variables alone."""
    with fake("anthropic") as service:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", service.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-test")
        yield service


async def test_a_key_brings_a_service_whose_models_filter_and_can_be_favourites(anthropic):
    anthropic.models += [Model(f"model-{number}") for number in range(400)]
    async with running() as user:
        await user.sees("Anthropic…")
        assert anthropic.gets == []
        await user.click("Anthropic…")
        await user.sees("model-3")
        await user.press(*"39", "space", *"l-3")
        await user.until(lambda: "model-40" not in user.screen and "model-339" in user.screen)
        await user.press("down", "ctrl+f")
        await user.sees("Favourites")
        await user.click("☆")
        await user.until(lambda: len(user.chat.models.favourites) == 2)
        await user.click("model-390")
        await user.rests()
        await user.ask("Hi")
    async with running() as user:
        await user.sees("● model-390", "○ model-339", "★")
    assert anthropic.requests[0]["model"] == "model-390"


async def test_a_list_that_fails_says_why_and_a_name_can_still_be_tried(anthropic, server):
    anthropic.key = "sk-another"
    async with running() as user:
        await user.press("ctrl+l")
        await user.sees("HTTP 401", "ANTHROPIC_API_KEY")
        await user.press(*"unheard-of", "enter")
        await user.sees("● unheard-of")
        await user.ask("Hi")
    assert server.requests[0]["model"] == "unheard-of"


async def test_a_server_without_a_list_is_not_blamed_on_a_models_name(server):
    async with running() as user:
        await user.press("ctrl+l")
        await user.sees("The server has no list of models.")


@pytest.mark.slow
async def test_a_retry_counts_down_keeps_the_text_until_more_comes_and_never_doubles_it(anthropic):
    anthropic.will(Answer("The answer is", fault="cut"), Fail("rate_limit", retry_after=4), "The answer is four.")
    async with running(model="anthropic:plain") as user:
        await user.send("2+2?")
        await user.sees("retry 2/5 in ", "HTTP 429", "The answer is")
        first = re.search(r"retry 2/5 in \ds", user.screen)[0]
        await user.until(lambda: "retry 2/5 in " in user.screen and first not in user.screen)
        await user.rests()
        assert (user.screen.count("The answer is"), "four." in user.screen, "429" in user.screen) == (1, True, False)


async def test_esc_ends_the_wait_and_one_key_tries_again(anthropic):
    anthropic.will(Answer("Half an", fault="cut"), Fail("rate_limit", retry_after=50))
    anthropic.will(*[Answer("Half an ans", fault="cut")] * 6, "A whole answer.")
    async with running(model="anthropic:plain") as user:
        await user.send("Hi")
        await user.sees("retry 2/5")
        await user.press("escape")
        await user.sees("Half an", "Stopped", seconds=10)
        await user.press("f5")
        await user.sees("Half an ans", "Incomplete", "tried 6 times", "Try again (F5)")
        await user.click("Try again (F5)")
        await user.sees("A whole answer.", "‹ 3/3 ›")
        await user.rests()
        assert "Half an" not in user.screen
    async with running(resume_latest=True) as user:
        await user.sees("A whole answer.", "‹ 3/3 ›")
        assert ("Half an" in user.screen, "Try again" in user.screen) == (False, False)


async def test_a_local_chat_leaves_only_after_a_yes(server, configure, monkeypatch):
    with fake("vllm") as there:
        monkeypatch.setattr("tuffy_tui.ui.choice.SECONDS_OF_QUIET", 600)
        configure(preset("alpha", server), preset("there", far_away(there, monkeypatch), model="thinker"))
        async with running() as user:
            await user.ask("Private")
            await user.click("○ there")
            await user.sees("another machine?", "far.invalid")
            await user.press(*"yes", "down", "enter")
            assert "another machine?" in user.screen
            await user.press("escape")
            await user.sees("was not sent to far.invalid", "● alpha")
            await user.click("○ there")
            await user.click("Send it to")
            await user.sees("● there")
            await user.ask("Public")
            await user.send("/model alpha")
            await user.send("/model there")
            await user.ask("No second question")
    assert len(there.requests) == 2


@pytest.mark.parametrize("size", [(120, 40), (60, 20)])
async def test_the_dialog_tests_an_endpoint_and_saves_it(size):
    with fake("groq") as service:
        async with running(size) as user:
            await user.send("/connect")
            await user.sees("Address")
            await user.paste(service.url)
            await user.press("enter")
            await user.sees("Invalid API Key")
            await user.press("tab")
            await user.paste("sk-test\n")
            await user.press("enter")
            await user.sees("It lists 2 models", "plain")
            assert "sk-test" not in user.screen
            await user.press("down", "enter")
            await user.sees("plain answered in")
            await user.press("enter")
            await user.sees("Added the preset server")
            await user.rests()
            await user.ask("Hi")
            await user.sees("Fine.")
    assert (service.requests[-1]["model"], "sk-test" in Paths.for_user().settings.read_text()) == ("plain", False)


async def test_think_toggles_and_lasts_through_a_resume(anthropic):
    async with running(model="anthropic:thinker") as user:
        await user.ask("/think")
        await user.ask("One")
        await user.ask("/think")
        await user.sees("Reasoning: on", "Reasoning: off")
    async with running(resume_latest=True) as user:
        await user.ask("Two")
        await user.ask("/model plain")
        await user.ask("/think high")
        await user.sees("plain has no switch for reasoning")
    assert [body["thinking"]["type"] for body in anthropic.requests] == ["adaptive", "disabled"]


async def test_think_switches_a_local_models_template(tmp_path):
    model = tiny_model(tmp_path / "t.gguf", template=CHATML + "{% if enable_thinking %}<think>{% endif %}")
    async with running(model=str(model), sampling=Sampling(max_tokens=8, temperature=0)) as user:
        await user.ask("One")
        assert "Thought" not in user.screen
        await user.ask("/think")
        await user.ask("Two")
        await user.sees("Thought")


async def test_cost_is_in_the_sidebar_and_the_report_and_unknown_is_not_zero(server, configure, monkeypatch):
    monkeypatch.setenv("FAKE_KEY", "sk-test")
    with fake("openrouter") as service:
        configure(preset_for("router", service, max_cost=5), preset("alpha", server))
        service.will(Answer(cost=0.25))
        server.will(Say("Free?"))
        async with running() as user:
            await user.ask("One")
            await user.sees("$0.25 of $5.00", "1 turn", "tokens out")
            await user.ask("/model alpha")
            await user.ask("Two")
            await user.click("This chat")
            await user.sees("Chat id", "$0.25 + unknown", "longest")
