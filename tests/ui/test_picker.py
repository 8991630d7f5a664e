import os
import signal

from tests.support.hub import llama_files
from tests.support.server import Say, preset
from tests.support.sessions import engines, result_of
from tests.support.user import running
from tuffy_tui import AgentSession
from tuffy_tui.core.messages import Sampling
from tuffy_tui.models.catalog import entry_named, offers
from tuffy_tui.models.free_memory import machine_for_offers

BRIEF = Sampling(max_tokens=3)


async def test_a_click_in_mid_turn_waits_for_the_turn(server):
    server.will(say := Say("From alpha", hold=True))
    async with running() as user:
        await user.send("One")
        await user.sees("From alpha")
        await user.send("Two")
        await user.click("○ cramped")
        await user.click("○ beta")
        await user.sees("Next: switch to beta", "● alpha")
        say.release.set()
        await user.sees("● beta", "Switched to beta", "From alpha", "1/1 succeeded")
    assert [request["model"] for request in server.requests] == ["alpha", "beta"]


async def test_a_failed_switch_leaves_the_model_and_the_draft(server, shelve, home):
    shelve(home / "config.toml", "junk")
    async with running() as user:
        await user.paste("Draft")
        await user.click("○ junk")
        await user.sees("junk.gguf is not a GGUF file", "Pick a .gguf model", "● alpha")
        await user.press("enter")
        await user.sees("Fine.")


async def test_escape_cancels_a_load(server, home, shelve):
    os.mkfifo(slow := home / "slow")  # Opening it waits for a writer, as a sleeping disk would.
    shelve(slow, "slow")
    async with running() as user:
        await user.click("○ slow")
        await user.sees("Loading slow")
        await user.press("escape")
        await user.rests()
        os.close(os.open(slow, os.O_RDWR))
        await user.ask("Hi")
        await user.sees("● alpha", "Fine.")


async def test_a_first_load_that_was_stopped_starts_again_with_a_message(tiny):
    async with running(model=str(tiny), sampling=BRIEF, wait=False) as user:
        await user.until(lambda: user.chat.has_started)
        await user.app.run_action("stop", user.view)
        await user.sees("Loading was stopped")
        await user.send("Hi")
        await user.sees("3 out")


async def test_a_hidden_sidebar_stays_hidden_at_any_width(server):
    async with running() as user:
        await user.press("f2")
        for width in (120, 60, 90):
            await user.pilot.resize_terminal(width, 24)
            await user.until(lambda: "Health" not in user.screen)


async def test_the_sidebar_is_as_it_was_left_but_for_a_look_in_a_narrow_window(server, home):
    async with running() as user:
        await user.press("f2")
        await user.until(lambda: "sidebar = false" in (home / "config.toml").read_text())
    async with running() as user:
        assert "Health" not in user.screen
        await user.press("f2")
        await user.sees("Health")
        await user.until(lambda: "sidebar" not in (home / "config.toml").read_text())
        await user.pilot.resize_terminal(60, 24)
        await user.until(lambda: "Health" not in user.screen)
        await user.press("f2", "f2")
        await user.pilot.resize_terminal(120, 24)
        await user.sees("Health")


async def test_a_killed_engine_leaves_the_app_the_draft_and_the_history(tiny):
    async with running(model=str(tiny)) as user:
        await user.send("One")
        await user.sees("Writing")
        await user.paste("Draft")
        os.kill(engines()[0].pid, signal.SIGKILL)
        await user.sees("The engine was killed", "loads again")
        assert user.draft == "Draft"
        await user.press("enter")
        await user.until(engines)


async def test_three_failures_bring_a_nudge_with_a_one_click_switch(server):
    server.will(*[Say("")] * 3)
    async with running(size=(60, 24)) as user:
        for text in "abc":
            await user.ask(text)
        await user.sees("empty answers")
        await user.click("Switch to beta")
        await user.sees("Switched to beta")


async def test_when_narrow_the_name_in_the_status_row_opens_the_picker(server):
    async with running(size=(60, 20)) as user:
        assert "Health" not in user.screen
        await user.click("alpha · ")
        await user.sees("Your models")
        await user.press("down", "enter")
        await user.sees("beta · ")
        await user.pilot.resize_terminal(80, 24)
        await user.sees("Health")


async def test_the_app_remembers_its_model_and_a_script_does_not_change_that(server, configure):
    configure(preset("alpha", server), preset("beta", server), preset("gamma", server))
    async with running(model="beta"):
        pass
    async with await AgentSession.open("gamma") as session:
        await result_of(session, "Hi")
    async with running() as user:
        await user.sees("● beta")


async def test_a_typo_in_the_settings_is_shown_and_mending_it_needs_no_restart(server, configure, home):
    configure(broken := preset("alpha", server).replace("context", "contxt"))
    async with running() as user:
        await user.sees("line 5:", "contxt", "Did you mean context?")
        assert (home / "config.toml").read_text() == broken
        configure(preset("alpha", server))
        await user.ask("/model alpha")
        await user.sees("● alpha")


async def test_a_message_that_waits_for_a_model_is_not_sent_into_another_chat(server):
    async with await AgentSession.open() as session:
        other = (await result_of(session, "Earlier")).session
    async with running(model="missing.gguf") as user:
        await user.sees("Check the path")
        await user.send("Private")
        await user.send(f"/resume {other}")
        await user.sees("Earlier", "● alpha")
        await user.rests()
        await user.ask("/new")
        await user.until(lambda: user.draft == "Private")
        assert len(server.requests) == 1


async def test_with_no_model_one_enter_downloads_the_best_fit(hub, tiny):
    best = offers(machine_for_offers())[0]
    hub.repos[best.repo] = {best.file: tiny.read_bytes()}
    hub.flowing.clear()
    async with running(sampling=BRIEF) as user:
        await user.sees(f"Enter downloads {best.title}")
        assert hub.fetched == []
        await user.press("enter")
        await user.sees(f"Downloading {best.title}", "MB of")
        await user.press("escape")
        await user.sees(f"Enter downloads {best.title}")
        hub.flowing.set()
        await user.send("Hello")
        await user.sees("1 turn", "3 out")


async def test_when_the_hub_refuses_the_next_is_offered_down_to_the_starter(hub):
    hub.repos[entry_named("smollm2-1.7b").repo] = llama_files()
    async with running(sampling=BRIEF) as user:
        await user.sees("Enter downloads")
        await user.press("enter")
        await user.sees("The hub refused", "Enter downloads SmolLM2 1.7B (3.4 GB)")
        assert hub.fetched == []
        await user.press("enter")
        await user.sees("● SmolLM2-1.7B")


async def test_a_message_after_a_failed_first_load_says_how_to_go_on(server, home):
    (home / "junk.gguf").write_text("junk")
    async with running(model=str(home / "junk.gguf"), wait=False) as user:
        await user.sees("not a GGUF file")
        await user.send("Hi")
        await user.sees("Next: Hi", "No model is loaded. Pick one with /model")
        await user.click("○ alpha")
        await user.sees("Fine.")
