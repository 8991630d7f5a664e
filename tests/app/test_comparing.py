"""Comparing two models, with no terminal."""

import asyncio
import random
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.support.agents import calling, read, shell, write
from tests.support.comparing import PRICES, notices, settled
from tests.support.headless import headless
from tests.support.server import Say, preset
from tests.support.services import fake
from tests.support.sessions import engines, only, open_store, until
from tests.support.workspaces import put
from tuffy_tui.app.comparing.scores import Score
from tuffy_tui.app.updates import ChoiceWanted
from tuffy_tui.context.tree import forks_of, last_message
from tuffy_tui.core.attachments import Attachment, joined
from tuffy_tui.core.entries import Prompt, Reply
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.messages import Sampling, ToolResult
from tuffy_tui.providers import engine_loader

REFUSAL = {"status": 400, "raw": b'{"error": {"message": "beta is out of order"}}'}


def stored_answers():
    """The one saved chat's prompts, and the text of each alternative of its last answer."""
    with open_store() as store:
        (info,) = store.sessions()
        chat = store.load(info.id)
    tree, last = {entry.id: entry.body for entry in (*chat.entries, *chat.others)}, last_message(chat.entries)
    starts = forks_of(chat.entries, chat.others)[last.id].starts
    return [each.text for each in only(Prompt, tree.values())], sorted(tree[each].text for each in starts)


async def writing(app, count=2):
    await until(lambda: sum(side.activity == "Writing" for side in app.chat.comparison.sides) == count)
    return app.chat.comparison.sides


async def test_both_answer_at_once_and_the_chat_goes_on_with_the_kept_one(pair):
    alpha, beta = pair
    alpha.set(**PRICES)
    alpha.will(left := Say("By alpha", hold=True))
    beta.will(right := Say("By beta", hold=True), "More by beta")
    async with headless() as app:
        await app.do("/compare beta")
        await app.enter("Which?")
        sides = await writing(app)
        left.release.set(), right.release.set()
        await app.rests()
        assert alpha.sent()[1:] == beta.sent()[1:] == ["Which?"]
        assert ["model alpha" in alpha.sent()[0], "model beta" in beta.sent()[0]] == [True, True]
        costs = [side.replies[0].cost_usd for side in sides]
        assert (min(costs) > 0, app.chat.history.totals.cost_usd) == (True, pytest.approx(sum(costs)))
        assert [sides[0].figures()[0][:11], sides[0].figures()[-1][:6]] == ["first token", "cost $"]
        await settled(app, "/keep b")
        assert stored_answers() == (["Which?"], ["By alpha", "By beta"])
        await app.do("Go on")
        assert (app.messages, len(alpha.requests)) == (["Which?", "By beta", "Go on", "More by beta"], 1)
        assert beta.sent()[:2] == beta.sent(0)
    async with headless(resume_latest=True) as app:
        assert (app.chat.provider.id, app.chat.models.scores) == ("beta", {"beta": Score(1, 1), "alpha": Score(0, 1)})


async def test_later_messages_go_to_both_and_commands_wait_for_the_choice(pair):
    alpha, beta = pair
    alpha.will("A1", "A2")
    beta.will("B1", "B2")
    async with headless() as app:
        await app.do("/compare alpha beta", "One", "Two", "/undo")
        assert (alpha.sent()[1:], beta.sent()[1:]) == (["One", "A1", "Two"], ["One", "B1", "Two"])
        assert "Keep one of the two answers first" in notices(app)
        await settled(app, "/compare off")
        assert (app.messages, app.chat.models.scores) == (["One", "A1", "Two", "A2"], {})


async def test_a_retry_compares_the_last_answer_and_then_asks_only_the_side_that_failed(pair):
    alpha, beta = pair
    alpha.will("Old", "New")
    beta.will(Say(**REFUSAL), "Mended")
    async with headless() as app:
        await app.do("Which?", "/compare beta", "/retry")
        with pytest.raises(UsageError, match="B has no answer"):
            await app.enter("/keep b")
        await app.do("/retry")
        await settled(app, "/keep b")
        assert (len(alpha.requests), stored_answers()) == (2, (["Which?"], ["Mended", "New", "Old"]))


@pytest.mark.parametrize("ending", ["stop", "quit", "crash"])
async def test_no_word_is_lost_in_mid_comparison(pair, ending, monkeypatch):
    alpha, beta = pair
    alpha.will(Say("Half of A", hold=True))
    beta.will(Say("Half of B", hold=True))

    def pending():
        with open_store() as store:
            return store.read(lambda db: db.execute("SELECT body FROM pending WHERE body LIKE '%Half of %'").fetchall())

    async with headless() as app:
        await app.do("/compare beta")
        await app.enter("Which?")
        await writing(app)
        await until(lambda: ["of A" in str(pending()), "of B" in str(pending())] == [True, True])
        if ending == "crash":
            with monkeypatch.context() as patch:
                patch.setattr("tuffy_tui.store.owners.is_alive", lambda _: False)
                assert stored_answers() == (["Which?"], ["Half of A", "Half of B"])
            return
        if ending == "stop":
            await app.enter("Queued")
            app.chat.stop()
            await settled(app, "/keep a")
            assert (app.messages, app.chat.draft.text) == (["Which?", "Half of A"], "Queued")
    assert stored_answers() == (["Which?"], ["Half of A", "Half of B"])


async def test_keeping_one_that_is_still_writing_stops_only_the_other(pair):
    alpha, beta = pair
    alpha.will(Say("Half of A", hold=True))
    beta.will(right := Say("All of B", hold=True))
    async with headless() as app:
        await app.do("/compare beta")
        await app.enter("Which?")
        first, second = await writing(app)
        await app.enter("/keep b")
        await until(lambda: first.result)
        right.release.set()
        await settled(app)
        assert (first.result.outcome, second.result.outcome, app.messages[-1]) == (
            "interrupted",
            "completed",
            "All of B",
        )


async def test_a_comparison_waits_in_a_chat_that_is_left(pair):
    pair[1].will("By beta")
    async with headless() as app:
        await app.do("/compare beta", "Which?")
        first = app.chat
        await app.do("/new")
        assert app.chat.comparison is None
        await app.do(f"/resume {first.agent.id}")
        await settled(app, "/keep b")
        assert app.messages == ["Which?", "By beta"]


async def test_a_host_sees_a_local_chat_only_after_a_yes(pair):
    alpha, beta = pair
    alpha.set(far=["beta"])
    async with headless() as app:
        await app.do("Private")
        app.answers += [0, 1]
        await app.do("/compare beta", "Which?")
        assert (len(alpha.requests), beta.requests, app.chat.draft.text) == (1, [], "Which?")
        await app.do("Which?")
        assert (len(app.got(ChoiceWanted)), beta.sent()[1]) == (2, "Private")


async def test_a_host_that_lost_on_the_first_message_has_no_consent_for_the_rest(pair):
    pair[0].set(far=["beta"])
    async with headless() as app:
        await settled(app, "/compare beta", "Which?", "/keep a", "Private")
        assert app.got(ChoiceWanted) == []
        app.answers.append(0)
        await app.do("/model beta")
        assert (len(app.got(ChoiceWanted)), app.chat.provider.id) == (1, "alpha")


async def test_two_paid_models_cannot_each_spend_the_whole_cap(pair):
    alpha, beta = pair
    alpha.set(far=["alpha", "beta"], input_price=0.0, output_price=10_000.0)
    alpha.will(Say(["word "] * 8))
    beta.will(Say(["word "] * 8))
    async with headless(max_cost=0.14, no_tools=True) as app:
        await app.do("/compare beta", "Which?")
        assert [side.result.outcome for side in app.chat.comparison.sides] == ["completed", "limit"]


async def test_tools_only_read_whatever_the_mode(configure):
    Path("notes.py").write_text("def f():\n    return 1\n")
    calls = calling(read("notes.py"), write("new.txt", "x"), shell("touch made"), ("remember", {"text": "I like tea."}))
    with ExitStack() as stack:
        alpha, beta = (stack.enter_context(fake("vllm")) for _ in range(2))
        configure(*(preset(name, each, None, model="thinker") for name, each in (("alpha", alpha), ("beta", beta))))
        alpha.will(calls, "Done.")
        beta.will("```python\ndef f():\n    return 2\n```")
        async with headless(model="alpha", permissions="allow-all") as app:
            await app.do("/compare beta", "Fix f in notes.py, so that `touch checked` passes. I like tea.")
            results = only(ToolResult, [entry.body for entry in app.chat.history.others])
            assert [each.error for each in results] == ["", "denied", "denied", "denied"]
            await settled(app, "/keep b")
            assert app.chat.config.mode == "allow-all"
    assert ([each.name for each in Path().iterdir()], "return 1" in Path("notes.py").read_text()) == (
        ["notes.py"],
        True,
    )


async def test_both_search_an_attachment_that_is_too_long_for_one(pair, configure):
    alpha, beta = pair
    configure('default_model = "alpha"', preset("alpha", alpha, 64_000), preset("beta", beta))
    notes = "".join(f"Line {number} is about nothing.\n\n" for number in range(1500)) + "The heron nests at Ely."
    async with headless() as app:
        await app.do("/compare beta", joined([Attachment("file", "notes.txt", notes)], "Where does the heron nest?"))
        assert [("at Ely" in each.sent()[1], len(each.sent()[1]) < 9000) for each in pair] == [(True, True)] * 2


async def test_a_system_prompt_that_is_refused_until_the_choice_is_not_lost(pair):
    async with headless() as app:
        await app.do("/compare beta", "Which?", "/system")
        await app.views[-1].save("Answer in verse.")
        await app.rests()
        assert (app.chat.draft.text, "Keep one" in notices(app)) == ("/system Answer in verse.", True)


async def test_what_only_one_model_can_do_is_refused_before_it_changes_anything(pair):
    async with headless() as app:
        await app.do("Which?", "/compare beta", "/retry beta")
        assert (app.chat.provider.id, app.chat.awaits_choice, "for one model" in notices(app)) == ("alpha", False, True)
        with pytest.raises(UsageError, match="for one model"):
            await app.enter("/rewrite")
        await app.do("/retry")
        for line in ("/tokens", "/alternatives", "/summary", "/fork"):
            with pytest.raises(UsageError, match="Keep one"):
                await app.enter(line)


async def test_an_own_command_goes_to_both_unless_it_names_its_model(pair):
    (folder := Path.home() / ".agents" / "commands").mkdir(parents=True)
    (folder / "ask.md").write_text("Tell of $ARGUMENTS")
    (folder / "solo.md").write_text("---\nmodel: beta\n---\nAlone")
    async with headless() as app:
        await app.do("/compare beta", "/solo", "/ask hills", "/ask rivers")
        assert [each.sent()[1:] for each in pair] == [["Tell of hills", "Fine.", "Tell of rivers"]] * 2
        assert (app.chat.draft.text, "/solo is for one model" in notices(app)) == ("/solo", True)


async def test_a_commands_shell_lines_only_read_until_the_choice(pair):
    put(Path.home() / ".agents/commands/make.md", "!`echo new` and !`touch $1`")
    async with headless(permissions="allow-all") as app:
        await app.do("/compare beta", "/make before", "/make meanwhile")
        assert ([each.name for each in Path().iterdir()], app.chat.draft.text) == (["before"], "/make meanwhile")


async def test_a_scripts_chat_is_the_users_once_they_compare_in_it(pair):
    async with headless(is_scripted=True) as app:
        await app.do("Hi")
    async with headless(resume_latest=True) as app:
        await app.do("/compare beta", "Which?")
    with open_store() as store:
        assert [info.is_scripted for info in store.sessions()] == [False]


async def test_the_sides_have_short_names(pair, configure):
    configure(preset("Large-8B-Instruct", pair[0]), preset("Small-1B-Instruct-Q4_0", pair[1]))
    async with headless(model="Large-8B-Instruct") as app:
        await app.do("/compare Small-1B-Instruct-Q4_0")
        assert list(map(app.chat.comparison.name_of, (0, 1))) == ["Large-8B", "Small-1B"]


async def test_mistakes_are_explained_and_send_nothing(pair):
    async with headless() as app:
        for line, cause in (
            ("/compare alpha", "Both models"),
            ("/compare a b c", "two models"),
            ("/compare ./gone.gguf", "no file"),
            ("/keep a", "No models"),
        ):
            with pytest.raises(UsageError, match=cause):
                await app.enter(line)
        await app.do("/compare beta", "/goal All is well")
        assert (app.chat.draft.text, pair[0].requests, "under a goal" in notices(app)) == (
            "/goal All is well",
            [],
            True,
        )


@pytest.mark.slow
@pytest.mark.parametrize("fit_together", [True, False])
async def test_local_models_take_turns(tiny, small_model, fit_together, monkeypatch):
    plan_loading = engine_loader.plan_loading
    monkeypatch.setattr(
        engine_loader, "plan_loading", lambda *all: plan_loading(*all)._replace(needs_room=not fit_together)
    )
    async with headless(model=str(small_model), context=1024, sampling=Sampling(0, max_tokens=8), no_tools=True) as app:
        await app.do("/tokens", f"/compare {tiny}")
        await app.enter("Name a river.")
        comparison = app.chat.comparison
        await until(lambda: any("local models take turns" in side.activity for side in comparison.sides))
        await app.rests()
        assert [side.replies[0].usage.output_tokens > 0 for side in comparison.sides] == [True, True]
        assert len(engines()) == (2 if fit_together else 1)
        await settled(app, "/keep a", "Another.")
        first, second = only(Reply, [entry.body for entry in app.chat.history.entries])
        assert [app.chat.history.tokens.is_scored(side.history.leaf) for side in comparison.sides] == [True, True]
        assert (len(engines()), second.usage.cached_tokens >= first.usage.input_tokens) == (1, True)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
async def test_hasty_input_loses_no_message(pair, seed):
    chance, sent = random.Random(seed), []
    for server in pair:
        server.will(
            *(Say(**REFUSAL) if chance.random() < 0.2 else Say(["word "] * 4, per_second=60) for _ in range(99))
        )
    lines = ["/compare alpha beta", "/compare alpha beta blind", "/keep a", "/keep b", "/compare off", "/retry"]
    async with headless() as app:
        for number in range(60):
            line = chance.choice([*lines, *lines[:2], "/continue", "/model beta", "stop", "stop", *["send"] * 6])
            if line == "stop":
                app.chat.stop()
            elif line == "send":
                sent.append(f"Message {number}.")
                await app.enter(sent[-1])
            else:
                with suppress(UsageError):
                    await app.enter(line)
            await asyncio.sleep(chance.choice([0, 0, 0.003, 0.02, 0.1]))
        folder = app.chat.config.folder
    with open_store() as store:
        (info,) = store.sessions()
        kept = repr([store.load(info.id), store.drafts(info.id), store.drafts(folder)])
    assert [text for text in sent if text not in kept] == []
