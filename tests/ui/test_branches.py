import pytest

from tests.support.remote import far_away
from tests.support.server import Say, preset
from tests.support.services import fake
from tests.support.sessions import only, open_store, saved
from tests.support.user import running
from tuffy_tui.context.conversation import conversation_of
from tuffy_tui.core.entries import Prompt, Reply
from tuffy_tui.core.messages import Sampling


async def click_under(user, message, label):
    y = user.place_of(message)[1] + 1
    await user.pilot.click(offset=(user.screen.split("\n")[y].index(label), y))


async def test_an_edit_makes_a_branch_and_the_arrows_step_between_them(server):
    server.will("First answer", "Second answer", "Third answer", "Changed answer")
    async with running() as user:
        for question in ("One", "Two", "Three"):
            await user.ask(question)
        await click_under(user, "❯ Two", "edit")
        await user.sees("Editing your message")
        assert (user.draft, "Second answer" in user.screen) == ("Two", False)
        await user.ask(" and a half")
        await user.sees("Changed answer", "‹ 2/2 ›")
        assert server.sent()[1:] == ["One", "First answer", "Two and a half"]
        assert "Editing" not in user.screen
        await user.click("‹")
        await user.sees("Second answer", "Third answer", "‹ 1/2 ›")
        await user.ask("Four")
        assert server.sent()[3:] == ["Two", "Second answer", "Three", "Third answer", "Four"]
        await user.press("alt+right")
        await user.sees("Changed answer", "‹ 2/2 ›", "5 turns")
    async with running(resume_latest=True) as user:
        await user.sees("Changed answer", "‹ 2/2 ›", "5 turns")
        await user.press("alt+left")
        await user.sees("Third answer", "❯ Four")


async def test_escape_cancels_an_edit_and_keeps_changed_words(server):
    async with running() as user:
        await user.ask("One")
        for typed, left in (("", ""), (" more", "One more")):
            await user.press("alt+up")
            await user.sees("Editing your message")
            await user.paste(typed)
            await user.press("escape")
            await user.sees("Fine.")
            await user.rests()
            assert (user.draft, "‹" in user.screen) == (left, False)


async def test_retries_are_alternatives_also_from_another_model_or_further_up(server):
    server.will("From alpha", "From beta", "Later", "Once more")
    async with running() as user:
        await user.ask("One")
        await user.ask("/retry beta")
        await user.sees("From beta", "‹ 2/2 ›")
        assert (server.requests[-1]["model"], server.sent()[1:]) == ("beta", ["One"])
        await user.ask("Two")
        await click_under(user, "From beta", "retry")
        await user.sees("Once more", "‹ 3/3 ›")
        assert (server.sent()[1:], "Later" in user.screen) == (["One"], False)
        await user.ask("/previous")
        await user.sees("From beta", "Later", "‹ 2/3 ›")


async def test_a_failed_attempt_is_no_alternative_and_a_failed_retry_loses_no_answer(server):
    refusal = Say(status=400, raw=b"{}")
    server.will(refusal, "Good answer", refusal)
    async with running() as user:
        await user.ask("One")
        await user.ask("/retry")
        assert ("Good answer" in user.screen, "‹" in user.screen) == (True, False)
        await user.ask("/retry")
        await user.sees("Good answer", "✕ ")
        assert "‹" not in user.screen


@pytest.mark.slow
async def test_undo_and_redo_go_several_turns_and_settings_outlast_them(server):
    server.will("A1", "A2", "A3")
    async with running() as user:
        for line in ("One", "Two", "/tools off", "Three"):
            await user.ask(line)
        for _ in range(3):
            await user.ask("/undo")
        assert user.draft == "One"
        assert "A1" not in user.screen
        await user.click("redo")
        await user.sees("A1", "Undid a turn")
        await user.rests()
        assert (user.draft, "A2" in user.screen) == ("", False)
        await user.ask("/redo")
        await user.ask("/redo")
        await user.sees("A3")
        await user.ask("/redo")
        await user.sees("There is nothing to redo")
        await user.ask("/undo")
        await user.press("/", "x", "backspace", "backspace")
        assert user.draft == "Three"
        await user.press(*"/undo", "enter")
        await user.until(lambda: user.draft == "Two")
        await user.ask(", again")
        assert (server.sent()[1:], "tools" in server.requests[-1]) == (["One", "A1", "Two, again"], False)


async def test_clear_keeps_the_chat_as_a_branch_and_fork_makes_a_session(server):
    server.will("A1", "A2", "Fresh answer")
    async with running() as user:
        await user.ask("One")
        await user.ask("Two")
        original = user.chat.agent.id
        await user.ask("/clear")
        await user.sees("Cleared", "bring it back")
        await user.ask("Afresh")
        assert server.sent()[1:] == ["Afresh"]
        await user.ask("/previous")
        await user.sees("A1", "A2")
        await click_under(user, "A1", "fork")
        await user.sees("One (fork)")
        await user.ask("Elsewhere")
        assert server.sent()[1:] == ["One", "A1", "Elsewhere"]
    assert [each.text for each in only(Prompt, saved(original))] == ["One", "Two"]
    with open_store() as store:
        assert "Fresh answer" in [each.body.text for each in store.load(original).others if type(each.body) is Reply]


async def test_a_cut_off_answer_is_continued(server):
    server.will(Say("The start of", finish="length"), "the rest.")
    async with running() as user:
        await user.ask("One")
        await user.click("Continue")
        await user.sees("The start of", "Asked to continue", "the rest.")
        assert server.sent()[2] == "The start of"
        assert "cut off" in server.sent()[3]


async def test_a_search_hit_on_another_branch_is_landed_on(server):
    server.will("About walruses", "About otters")
    async with running() as user:
        await user.ask("One")
        await user.ask("/retry")
    with open_store() as store:
        (hit,) = store.search("walruses")
    async with running() as user:
        user.chats.open(hit.info.id, hit.entry, "walruses")
        await user.sees("About walruses", "‹ 1/2 ›")


async def test_a_draft_waits_while_messages_are_edited(server):
    async with running() as user:
        await user.ask("One")
        await user.ask("Two")
        await user.paste("Mine")
        for key, draft in (("alt+up", "Two"), ("alt+up", "One"), ("escape", "Two"), ("escape", "Mine")):
            await user.press(key)
            await user.until(lambda draft=draft: user.draft == draft)
            await user.rests()
        await user.press("alt+up")
        await user.until(lambda: user.chat.draft.text == "Two\n\nMine")
        await user.ask(" again")
        assert (server.sent()[-1], user.draft) == ("Two again", "Mine")


async def test_a_yes_for_one_branch_does_not_send_another(server, configure, monkeypatch):
    with fake("vllm") as there:
        far = preset("there", far_away(there, monkeypatch), model="thinker")
        configure('default_model = "alpha"', preset("alpha", server), far)
        async with running() as user:
            for line in ("Private", "/clear", "/model there", "Public", "/edit", "!", "/previous"):
                await user.ask(line)
            await user.ask("/previous")
            await user.sees("❯ Private")
            await user.send("More")
            await user.sees("Send this chat to another machine?")
        assert ("Public!" in str(there.requests), "Private" in str(there.requests)) == (True, False)


async def test_a_local_model_writes_on_from_its_last_word(small_model):
    launch = {"model": str(small_model), "context": 512, "no_tools": True}
    async with running(**launch, sampling=Sampling(0, max_tokens=9)) as user:
        await user.ask("Tell me a long story about a lighthouse.")
        await user.ask("/continue")
        first, second = only(Reply, saved())
        assert second.usage.input_tokens - second.usage.cached_tokens <= 2
        assert second.usage.input_tokens == first.usage.input_tokens + first.usage.output_tokens
        assert not second.text.startswith(first.text[:8])
        await user.sees((first.text + second.text)[:70])
        assert user.screen.count("The limit on output") == 1
        said = conversation_of(user.chat.history.entries, "elsewhere").said
        assert [each.message.text for each in said[1:]] == [first.text + second.text]
