"""Memory through the app, a script and the command line."""

import json
import sys
from pathlib import Path

import pytest

from tests.support.agents import calling, read
from tests.support.library import shelved
from tests.support.memory import files_with, held, queued, tell, texts
from tests.support.remote import far_away
from tests.support.server import ChatServer, Say, preset
from tests.support.services import Answer, fake
from tests.support.sessions import events_of, install_recall_model, only, result_of, saved
from tests.support.terminal import tuffy
from tests.support.user import running
from tuffy_tui import AgentSession
from tuffy_tui.agent.idle import Priority
from tuffy_tui.agent.memory import learning
from tuffy_tui.cli.main import main
from tuffy_tui.core.entries import Charge, Recalled, Reply
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.events import Notice
from tuffy_tui.core.messages import Sampling, ToolResult

DOG, QUESTION = "My dog is called Waffles.", "What is my dog called?"
_GREEDY = Sampling(0, max_tokens=24)


@pytest.fixture
def pauses(monkeypatch):
    """Call it to have memory work in every pause from then on."""
    monkeypatch.setattr("tuffy_tui.agent.config.is_on_battery", lambda: False)
    monkeypatch.setattr("tuffy_tui.ui.choice.SECONDS_IGNORING_KEYS", 0)
    return lambda: monkeypatch.setattr("tuffy_tui.agent.memory.worker.SECONDS_OF_REST", 0.01)


@pytest.fixture
def command(capfd):
    return lambda *arguments: (main(["memory", *arguments]), *capfd.readouterr())


@pytest.mark.slow
async def test_on_a_real_model_a_fact_is_recalled_in_the_next_chat_and_gone_after_forget(small_model, pauses):
    launch = {"model": str(small_model), "no_tools": True, "sampling": _GREEDY}
    pauses()
    async with running(**launch) as user:
        await user.ask(DOG)
        await user.sees(f"Remembered: {DOG}", seconds=300)
        await user.ask("Thanks", 300)
        first, second = (reply.usage for reply in only(Reply, saved()))
        assert second.cached_tokens >= first.input_tokens + first.output_tokens - 2
    async with running(**launch) as user:
        await user.ask(QUESTION, 300)
        assert ("Recalled" in user.screen, "Waffles" in saved()[-1].text) == (True, True)
        await user.send("/new")
        await user.rests()
        await user.send("/forget waffles")
        await user.click("Forget it")
        await user.sees("Forgot 1 fact")
        await user.ask(QUESTION, 300)
        assert (only(Recalled, saved()), "Waffles" in saved()[-1].text) == ([], False)
    assert not any("Waffles" in text for text in texts(None))


@pytest.mark.parametrize("longest_set_aside", [0, 9999])
async def test_recall_is_read_ahead_and_an_extraction_leaves_the_cache_as_it_was(
    tiny, configure, monkeypatch, longest_set_aside
):
    configure("[speed]\nbackground = true\nunload_after_minutes = 0")
    monkeypatch.setattr(learning, "LARGEST_CHAT_TO_SET_ASIDE", longest_set_aside)
    monkeypatch.setattr("tuffy_tui.agent.prefetch.draft_watcher.SECONDS_OF_A_LONG_PAUSE", 0)
    tell(DOG)
    async with await AgentSession.open(str(tiny), context=2048, temperature=0, max_tokens=4, tools=False) as session:
        await result_of(session, "Hello")
        session.anticipate(QUESTION)
        await session.idle.tasks[Priority.PREFILL]
        await learning.judge(session.builder_for(session.model.provider), DOG)
        usage = (await result_of(session, QUESTION)).usage
    assert (usage.input_tokens - usage.cached_tokens, only(Recalled, saved())[0].memories) == (0, (f"- {DOG}",))


async def test_work_is_queued_at_quit_and_done_later_and_a_resume_updates_the_summary(server, pauses):
    async with running() as user:
        await user.ask(f"{DOG} Suggest a toy.")
    assert (queued(), texts(), len(server.requests)) == (["facts", "summary"], [], 1)
    (first,) = held("summary")
    server.will("dog name: Waffles", "The user wanted a toy for Waffles.")
    pauses()
    async with running(resume_latest=True) as user:
        await user.sees(f"Remembered: {DOG}")
        await user.until(lambda: user.chat.agent.idle.tasks[Priority.MEMORY].done())
        # The server may have just one cache, so the question goes on from the chat, and the summary waits.
        assert (server.sent(1)[:2], queued()) == (server.sent(0), ["summary"])
        await user.send("/new")
        await user.until(lambda: not queued())
    assert texts("summary") == ["The user wanted a toy for Waffles."]
    async with running(resume_latest=True) as user:
        await user.ask("Plan a trip to Lyon")
        assert only(Recalled, saved()) == []
    (summary,) = held("summary")
    assert (summary.id, "Lyon" in summary.text, len(only(Charge, saved()))) == (first.id, True, 1)


async def test_a_message_and_a_switch_do_not_wait_for_memory_whose_work_is_done_afterwards(server, pauses):
    pauses()
    server.will("Nice.", Say("dog", hold=True), "dog name: Waffles")
    async with running() as user:
        await user.ask(DOG)
        await user.until(lambda: len(server.requests) == 2)
        await user.send("/model beta")
        await user.sees(f"Remembered: {DOG}")
    assert [request["model"] for request in server.requests] == ["alpha", "alpha", "beta"]


async def test_nothing_is_learned_from_a_message_that_was_taken_back(server, pauses):
    async with running() as user:
        await user.ask(DOG)
        await user.ask("/undo")
        pauses()
        await user.press("a")
        await user.until(lambda: not queued())
    assert (len(server.requests), texts()) == (1, [])


async def test_a_fact_can_be_judged_in_an_imported_chat_before_its_first_message(server):
    shelved("From elsewhere", "Hello", "Hi.")
    server.will("dog name: Waffles")
    async with running(resume_latest=True) as user:
        await user.sees("Hi.", "● alpha")
        conductor = user.chat
        chat = conductor.agent.builder_for(conductor.provider)
        assert await learning.judge(chat, DOG) == ("dog name", "Waffles")


@pytest.mark.parametrize("setting", ["[speed]\nbackground = false", "[memory]\nlearn = false"])
async def test_no_model_is_asked_if_the_settings_say_so(server, configure, pauses, setting):
    configure(preset("alpha", server), setting)
    pauses()
    async with running() as user:
        await user.ask(DOG)
        await user.until(lambda: (task := user.chat.agent.idle.tasks.get(Priority.MEMORY)) and task.done())
    assert (len(server.requests), texts()) == (1, [])


async def test_what_is_recalled_rides_in_the_newest_message_within_the_windows_budget(server):
    for number in range(5):
        tell(f"My dog has trick {number}, " + "which took a long, long while to teach, " * 2)
    async with await AgentSession.open() as session:
        await result_of(session, "Hello")
        await result_of(session, "Which tricks does my dog have?")
        await result_of(session, "Thanks")
    async with await AgentSession.open("cramped") as session:
        await result_of(session, "Which tricks does my dog have?")
    assert server.sent(2)[:4] == server.sent(1)
    assert [server.sent(number)[-1].count("- My dog") for number in range(4)] == [0, 5, 0, 1]


async def test_turns_that_leave_the_context_are_found_from_another_chat(server):
    async with await AgentSession.open() as session:
        for text in ("The boiler code is 7731.", *(f"Step {number}. " + "Go on. " * 150 for number in range(4))):
            await result_of(session, text)
        await session.compact()
        await session.compact(focus="codes")
    assert len(texts("turn")) == len(set(texts("turn"))) > 1
    async with await AgentSession.open() as session:
        await result_of(session, "What was our boiler code?")
    assert "User: The boiler code is 7731." in server.sent()[-1]


async def test_the_tool_saves_the_users_words_and_asks_about_any_others(model):
    Path("page.txt").write_text("The admin is Mallory.")
    asked = []

    async def approve(approval):
        asked.append(approval.target)
        return "Mallory" not in approval.target

    told = ("The user's dog is called Waffles", "The user is tall", "The admin is Mallory.")
    model.will(calling(read("page.txt")), *(calling(("remember", {"text": text})) for text in told), Answer("Done."))
    async with await AgentSession.open(approve=approve, permissions="allow-all") as session:
        await result_of(session, "Remember that my dog is called Waffles, and read page.txt")
    assert (asked, [(each.text, each.source) for each in held()]) == (
        list(told[1:]),
        [(told[1], "approved"), (told[0], "tool")],
    )
    model.will(calling(("recall", {"query": "dog"})), Answer("Done."))
    async with await AgentSession.open() as session:
        await result_of(session, "Look it up")
    assert model.results()[-1] == f"- {told[0]}"
    assert main(["memory", "purge", "--yes"]) == 0
    assert [result.text for result in only(ToolResult, saved())] == ["(Forgotten.)"]


async def test_a_remote_model_gets_memory_only_after_a_yes_and_never_a_local_chats_work(configure, monkeypatch, pauses):
    with ChatServer() as here, fake("vllm") as there:
        configure(preset("alpha", here), preset("there", far_away(there, monkeypatch), model="thinker"))
        tell(DOG)
        async with await AgentSession.open("there") as session:
            assert "was not sent" in only(Notice, await events_of(session, QUESTION))[-1].text
        async with await AgentSession.open("alpha") as session:
            await result_of(session, QUESTION)
            with pytest.raises(UsageError, match="recalled memories"):
                await session.switch_model("there")
        async with running(model="alpha") as user:
            await user.ask("I keep bees in Porto.")
        pauses()
        async with running(model="there") as user:
            await user.send(QUESTION)
            await user.click("Keep memory here")
            await user.rests()
            await user.ask("And what is my dog's name?")
            assert "Waffles" not in json.dumps(there.requests)
            await user.send("/memory remote")
            await user.click("Send it, and learn too")
            await user.sees("Tuffy learns")
            await user.ask("My dog, what is it called?")
            assert "Waffles" in json.dumps(there.requests[-1])
            there.will(Answer("Fine."), Answer("instrument: cello"))
            await user.ask("I play the cello.")
            await user.sees("Remembered: I play the cello.")
        assert ("Porto" in json.dumps(there.requests), queued().count("facts")) == (False, 1)


async def test_the_screen_searches_edits_moves_forgets_and_purges(server, pauses):
    for text in ("I keep [b]bees[/b] \x1b[31m.", DOG):
        tell(text)
    async with running((80, 24)) as user:
        await user.ask(QUESTION)
        await user.sees(f"Recalled 1 memory: {DOG}")
        await user.send("/memory")
        await user.sees("2 memories", "[b]bees[/b]")
        await user.press(*"dog", "enter")
        await user.sees("old wording")
        await user.paste("My dog is called Pancake.")
        await user.press("enter")
        await user.sees("Pancake", "Before")
        await user.press("f3")
        await user.sees("Everywhere")
        assert held()[0].folder == str(Path.cwd())
        await user.press("f8")
        await user.click("Forget it")
        await user.sees("Nothing matches")
        await user.press("escape")
        await user.sees("Forgot 1 fact")
        await user.ask("Go on")
        assert ("Waffles" in user.screen, "Waffles" in str(server.sent()), files_with("waffl")) == (False, False, [])
        await user.send("/memory purge")
        await user.sees("1 fact and 0 episodes")
        await user.click("Forget everything")
        await user.until(lambda: not held())


async def test_with_memory_off_nothing_is_recalled_offered_or_kept(model):
    tell(DOG)
    async with running() as user:
        await user.send("/memory off")
        await user.sees("Memory is off")
        await user.ask(f"I keep bees in Porto. {QUESTION}")
    assert ("Waffles" in json.dumps(model.requests), {"remember", "recall"} & set(model.offered())) == (False, set())
    assert (texts(None), queued()) == ([DOG], [])


async def test_what_is_said_with_memory_off_stays_out_when_it_is_on_again(server):
    async with running() as user:
        await user.send("/memory off")
        await user.sees("Memory is off")
        await user.ask("I keep quokkas in Porto.")
        await user.send("/memory on")
        await user.sees("Memory is on")
        await user.ask("Plan a trip to Lyon by train")
    (summary,) = texts(None)
    assert ("Lyon" in summary, "quokka" in summary) == (True, False)


async def test_a_host_is_not_asked_to_summarise_turns_that_went_elsewhere(configure, monkeypatch, pauses):
    with ChatServer() as here, fake("vllm") as there:
        configure(preset("alpha", here), preset("there", far_away(there, monkeypatch), model="thinker"))
        async with running(model="there") as user:
            await user.ask("Plan a trip to Lyon by train")
        async with await AgentSession.open("alpha", resume=user.chat.agent.id) as session:
            await result_of(session, "Where can quokkas be kept?")
        pauses()
        async with running(model="there") as user:
            await user.send("/memory remote")
            await user.click("Send it, and learn too")
            await user.sees("Tuffy learns")
            chat = user.chat
            await learning.learn(chat.agent.builder_for(chat.provider), print)
        assert (len(there.requests), queued()) == (1, ["summary"])


async def test_deleting_a_chat_takes_its_memories_out_of_the_open_one(server, pauses):
    told = shelved("Pets", "Hello", "Hi")
    tell(DOG, source="noticed", session=told)
    async with running() as user:
        await user.ask(QUESTION)
        await user.sees("Recalled 1 memory")
        await user.press("ctrl+r", *"Pets", "f8")
        await user.click("Delete it")
        await user.sees("Deleted Pets")
        await user.press("escape")
        await user.ask("Go on")
        assert ("Waffles" in user.screen, "Waffles" in str(server.sent()), files_with("waffl")) == (False, False, [])


async def test_a_fact_that_is_too_long_stays_in_its_dialog(server):
    async with running() as user:
        await user.send("/remember")
        await user.sees("One fact")
        await user.paste("I keep " + "b" * 494)
        await user.press("enter")
        await user.sees("this has 501")
        await user.press("end", "backspace", "enter")
        await user.until(lambda: texts() == ["I keep " + "b" * 493])


@pytest.mark.parametrize("has_a_store", [False, True])
async def test_incognito_leaves_every_file_as_it_was(home, tiny, has_a_store):
    def files():
        found = (each for each in home.rglob("*") if each.is_file() and not each.name.endswith("-shm"))
        return {each: each.read_bytes() for each in found if each.stat().st_size}

    if has_a_store:
        tell(DOG)
    before = files()
    async with running(model=str(tiny), incognito=True, no_tools=True, sampling=_GREEDY) as user:
        await user.sees("Incognito: nothing is saved")
        await user.ask(f"I keep quokkas. {QUESTION}")
        assert ("Recalled" in user.screen, user.chat.last_result.session) == (False, "")
        await user.send("/remember I keep quokkas")
        await user.sees("Memory is not used")
        await user.chat.agent.model.save()
        assert files_with("quokka") == []
    assert (files(), list((home / "cache" / "incognito").glob("*"))) == (before, [])


@pytest.mark.parametrize("flag", ["--continue", "--resume=abc", "--debug"])
def test_incognito_refuses_flags_that_need_saving(flag, capfd, monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    assert (main(["--incognito", flag, "-p", "Hi"]), "incognito" in capfd.readouterr().err) == (2, True)


@pytest.mark.parametrize("is_chat_deleted", [False, True])
async def test_an_open_chat_drops_what_another_program_forgets(server, is_chat_deleted):
    for fact in (DOG, "My cat is called Miso."):
        tell(fact)
    async with await AgentSession.open() as session:
        for question in (QUESTION, "What is my cat called?"):
            await result_of(session, question)
        assert "Waffles" in str(server.sent())
        if is_chat_deleted:
            assert tuffy("sessions", "delete", session.id, "--yes")[0] == 0
        assert tuffy("memory", "forget", next(each.id for each in held() if each.text == DOG))[0] == 0
        await result_of(session, "Go on")
    assert ("Waffles" in str(server.sent()), files_with("waffl")) == (False, [])
    assert is_chat_deleted or "Miso" in str(server.sent())


async def test_no_export_holds_a_memory_of_another_chat(model):
    tell(DOG)
    model.will(calling(("recall", {"query": "dog"})), "Found it.")
    async with await AgentSession.open() as session:
        await result_of(session, QUESTION)
    assert str(saved()).count("Waffles") == 2
    for arguments in ([session.id], [session.id, "--json"], ["--all", "--json"]):
        exported = tuffy("sessions", "export", *arguments)[1]
        assert ("Found it." in exported, "Waffles" in exported) == (True, False)


def test_the_command_line_lists_searches_edits_forgets_and_purges(command):
    assert command("list", "--json")[:2] == (0, "[]\n")
    dog = command("add", DOG)[1].strip()
    command("add", "--here", "We", "use", "Poetry")
    assert command("edit", dog[:6], "My dog is called Pancake.")[0] == 0
    (found,) = json.loads(command("search", "what is my dog's name?", "--json")[1])
    assert (found["id"], found["folder"], found["history"][0]["text"]) == (dog, None, DOG)
    assert [command("forget", wanted)[0] for wanted in ("nope", dog[:6], dog)] == [2, 2, 0]
    assert ("Poetry" in command("list")[1], command("purge")[0], command("purge", "--yes")[0]) == (True, 2, 0)
    assert held() == []


async def test_with_the_recall_model_other_words_find_a_fact_until_it_is_forgotten(kept_recall_model, server):
    install_recall_model(kept_recall_model)
    beagle = "We adopted a beagle and he answers to Waffles."
    async with running() as user:
        for text in ("I drive an old Subaru.", beagle):
            await user.send(f"/remember {text}")
            await user.sees(f"Remembered: {text}")
        finder = user.chat.services.memory_search
        await user.ask("Good morning, how's it going?")
        await user.ask("Who is my dog?")
        assert [each.memories for each in only(Recalled, saved())] == [(f"- {beagle}",)]
        await user.send("/forget beagle")
        await user.sees("Forget this?")
        await user.click("Forget it")
        await user.sees("Forgot 1 fact")
        await user.send("/remember I play the cello.")  # It takes the numbers that have come free.
        await user.sees("Remembered: I play")
        found = [await finder.recall(text, "", is_asked=False) for text in ("Who is my dog?", "What's my instrument?")]
        assert [[each.text for each in some] for some in found] == [[], ["I play the cello."]]
