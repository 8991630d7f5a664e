"""Pictures in a chat: what each model is sent, what the user is told, and what is kept."""

import base64
import json
import random
from pathlib import Path

import pytest

from tests.support.agents import calling
from tests.support.pictures import BLUE, GREEN, RED, colours_seen, image, plain, put, stand_in, with_pictures
from tests.support.remote import chatting, kinds, preset_for
from tests.support.services import Fail
from tests.support.services.rules import Refused, tokens
from tests.support.sessions import events_of, only, open_store, result_of, saved
from tests.support.terminal import tuffy
from tuffy_tui import AgentSession, Compacted, Notice
from tuffy_tui.agent.history.branches import fork
from tuffy_tui.context.images import MOST_BYTES, ImageFilter
from tuffy_tui.core.attachments import joined
from tuffy_tui.core.compaction_text import compaction_line
from tuffy_tui.core.entries import Pinned, Prompt
from tuffy_tui.core.messages import Image, Message, ToolResult
from tuffy_tui.core.paths import Paths
from tuffy_tui.core.pictures import as_attachment
from tuffy_tui.store.store import Draft
from tuffy_tui.store.transfer import exporting
from tuffy_tui.store.transfer.importing import import_chats
from tuffy_tui.store.transfer.report import Report


def warnings(events):
    return [notice.text for notice in only(Notice, events) if notice.level == "warning"]


def is_on_disk(data):
    return any(
        data[40:90].encode() in path.read_bytes() for path in Paths.for_user().config.rglob("*") if path.is_file()
    )


async def test_a_chat_keeps_its_pictures_through_a_resume_and_a_model_that_cannot_see(eyes):
    async with chatting() as session:
        bare = (await session.measure("Which is red?")).context.draft
        message = await with_pictures(session, "Which is red?", RED, BLUE)
        assert (await session.measure(message)).context.draft > bare + 1000
        await result_of(session, message)
    assert colours_seen(eyes) == [RED, BLUE]
    assert kinds(eyes.heard(), "user") == ["[Image: 0.png]\n[Image: 1.png]\n\nWhich is red?"]
    async with chatting("blind", resume=session.id) as session:
        told = [warnings(await events_of(session, text)) for text in ("And now?", "Still?")]
        assert told == [["blind cannot see, so it gets a note in place of 2 pictures."], []]
        assert (colours_seen(eyes), "cannot see" in kinds(eyes.heard(), "user")[0]) == ([], True)
        refused = await result_of(session, await with_pictures(session, "This?", GREEN))
        assert ("takes no images" in refused.error, len(eyes.requests)) == (True, 3)
        await session.switch_model("sees")
        await result_of(session, "Back")
    assert colours_seen(eyes) == [RED, BLUE]
    assert not is_on_disk(image(GREEN).data)


async def test_a_server_that_turns_out_not_to_see_gets_notes(eyes):
    async with chatting() as session:
        await result_of(session, await with_pictures(session, "Look", RED))
        await session.switch_model("unsure")
        events = await events_of(session, "Go on")
        assert (events[-1].outcome, len(warnings(events))) == ("completed", 1)
        await result_of(session, "More")
    assert len(eyes.other.refusals) == 1
    async with chatting("unsure") as session:
        assert (await result_of(session, await with_pictures(session, "Look", RED))).outcome == "failed"


async def test_a_refused_picture_is_left_out_until_it_is_attached_again(eyes):
    eyes.fails = {**eyes.fails, "image": Refused("Could not process image")}
    eyes.will("Red.", Fail("image"))
    async with chatting() as session:
        await result_of(session, await with_pictures(session, "One", RED))
        events = await events_of(session, await with_pictures(session, "Two", BLUE))
        assert (events[-1].outcome, "refused 1 picture" in warnings(events)[0]) == ("completed", True)
        retried = eyes.heard()
    async with chatting(resume=session.id) as session:
        await result_of(session, "Three")
        assert (colours_seen(eyes), eyes.heard()[: len(retried)]) == ([RED], retried)
        await result_of(session, await with_pictures(session, "Again", BLUE))
    assert colours_seen(eyes)[-1] == BLUE


async def test_older_pictures_give_way_in_large_steps(eyes):
    eyes.set("[vision]", "max_images = 4")
    counts, told = [], []
    async with chatting() as session:
        for shade in range(8):
            told += warnings(await events_of(session, await with_pictures(session, "Next", (shade, 0, 0))))
            counts.append(len(colours_seen(eyes)))
        assert (counts, len(told), colours_seen(eyes)[-1]) == ([1, 2, 3, 4, 2, 3, 4, 2], 2, (7, 0, 0))
        too_many = await with_pictures(session, "All", *((0, shade, 0) for shade in range(5)))
        assert "has 5 pictures" in (await result_of(session, too_many)).error


def test_no_request_passes_a_limit_and_what_has_gone_stays_gone():
    chance, sight, messages, before = random.Random(3), ImageFilter(most=12), [], []
    for number in range(150):
        sizes = [chance.randrange(1, 3_000_000) for _ in range(chance.randrange(4))]
        images = tuple(Image(digest=f"{number}.{size}", size=size) for size in sizes)
        result = ToolResult("c", "look", "", images=images)
        messages.append(chance.choice([Message("user", images=images), Message("tool", results=(result,))]))
        plan = sight.plan(messages)
        shown = [each for each, fate in plan if fate == "shown"]
        assert len(shown) <= 12
        assert sum(each.size for each in shown) <= MOST_BYTES
        assert set(images) <= set(shown)
        assert all(now == old for now, old in zip(plan, before, strict=False) if old[1] == "older")
        before = plan


async def test_a_summary_is_made_from_the_pictures_and_stands_for_all_but_the_newest(eyes):
    async def after_a_summary(session, *texts):
        for text in (*texts, "More " * 900, "And more"):
            await result_of(session, text)
        eyes.will("They were colours.")
        assert await session.compact()
        summarised = colours_seen(eyes)
        await result_of(session, "Now?")
        assert "Look" not in str(kinds(eyes.heard(), "user"))
        return summarised, colours_seen(eyes)

    async with chatting() as session:
        first = await with_pictures(session, "Look", RED, BLUE)
        assert await after_a_summary(session, first) == ([RED, BLUE], [BLUE])
    async with chatting(resume=session.id) as session:
        assert await after_a_summary(session) == ([BLUE], [BLUE])
        assert await after_a_summary(session, await with_pictures(session, "Look", GREEN)) == ([BLUE, GREEN], [GREEN])


async def test_clearing_takes_older_pictures_but_not_the_pinned_or_the_last_turn_s(eyes, monkeypatch):
    def with_a_price_on_images(messages):
        return tokens(messages := list(messages)) + 1000 * sum(item[0] == "image" for each in messages for item in each)

    monkeypatch.setattr("tests.support.services.base.tokens", with_a_price_on_images)
    eyes.set(preset_for("small", eyes, context=10_000))
    shades = [(shade, 0, 0) for shade in range(8)]
    async with chatting("small") as session:
        for number, shade in enumerate(shades):
            events = await events_of(session, await with_pictures(session, f"Number {number}", shade))
            if not number:
                first = next(each for each in session.history.entries if isinstance(each.body, Prompt))
                await session.history.add(Pinned(first.id, True), emit=lambda _: None)
            if cleared := only(Compacted, events):
                break
        assert compaction_line(cleared[0]).startswith(f"Cleared {number - 2} pictures")
        assert colours_seen(eyes) == [shades[0], *shades[number - 1 : number + 1]]
        assert "Number 1\n[An older image is left out.]" in kinds(eyes.heard(), "user")[1]
        before = eyes.heard()
        await result_of(session, "Go on")
        assert eyes.heard()[: len(before)] == before


async def test_only_a_model_that_is_known_to_see_is_offered_the_tools(eyes):
    put("a.png", GREEN)
    Path("b.png").write_text("no")
    looks = (("view_image", {"path": name}) for name in ("a.png", "b.png", "c.png"))
    eyes.will(calling(*looks, ("read_file", {"path": "a.png"})))
    async with await AgentSession.open() as session:
        await result_of(session, "Look at them")
    assert [result.error for result in only(ToolResult, saved())] == ["", "unreadable", "not_found", "binary"]
    assert "view_image" in only(ToolResult, saved())[-1].text
    Path("a.png").unlink()
    async with await AgentSession.open(resume=session.id) as session:
        await result_of(session, "Again")
        assert colours_seen(eyes) == [GREEN]
    eyes.other.models[1].tools = True
    async with await AgentSession.open("unsure") as session:
        await result_of(session, "Hello")
    offered = [tool["function"]["name"] for tool in eyes.other.requests[-1]["tools"]]
    assert ("read_file" in offered, [name for name in offered if "image" in name]) == (True, [])


async def test_a_capture_is_asked_for_and_never_reaches_the_disk(eyes, tmp_path, monkeypatch):
    stand_in(
        tmp_path / "bin", monkeypatch, "ffmpeg", f"echo >> {tmp_path}/runs; cat {put(tmp_path / 'lens.png', BLUE)}"
    )
    eyes.set("[vision]", 'camera = "test"')
    capture, answers = calling(("capture_image", {"source": "camera"})), [False, True]
    eyes.will(capture, "Fine.", capture)

    async def approve(approval):
        return answers.pop(0)

    async with await AgentSession.open(permissions="allow-all", approve=approve) as session:
        session.config.launch = session.config.launch._replace(debug=True)
        await result_of(session, "Look at me")
        assert not (tmp_path / "runs").exists()
        await result_of(session, "Now you may")
        assert (answers, colours_seen(eyes)) == ([], [BLUE])
        assert not is_on_disk(kinds(eyes.heard(), "image")[0][1])
        assert "pictures" not in json.loads("".join(exporting.one(session.history.whole(), "json", "")))
    async with await AgentSession.open(resume=session.id) as session:
        await result_of(session, "And now?")
    assert (colours_seen(eyes), "deleted when that session ended" in str(eyes.heard())) == ([], True)


async def test_a_picture_lasts_as_long_as_a_chat_or_a_draft_has_it(eyes):
    async with chatting() as session:
        await result_of(session, await with_pictures(session, "Look", RED, BLUE))
        copy = await fork(session.history)
    with open_store() as store:
        assert (store.search("bytes"), "[Picture: 1.png]" in store.search("Look png")[0].snippet) == ([], True)
        store.replace_drafts((), [Draft("/elsewhere", joined([as_attachment("b", image(BLUE))], ""))])
        store.delete(session.id)
        assert len(store.pictures.get([image(RED).digest, image(BLUE).digest])) == 2
        store.delete(copy)
    assert [is_on_disk(image(colour).data) for colour in (RED, BLUE)] == [False, True]


@pytest.mark.parametrize("way", ["export", "damage"])
async def test_pictures_come_back_from_an_export_and_from_a_damaged_store(eyes, way):
    async with chatting() as session:
        await result_of(session, await with_pictures(session, "Look", RED, BLUE))
    if way == "export":
        assert "*Picture: 0.png, 40×30*" in tuffy("sessions", "export", session.id)[1]
        whole = json.loads(tuffy("sessions", "export", session.id, "--json")[1])
        whole["pictures"][image(BLUE).digest] = base64.b64encode(plain(GREEN)).decode()
        Path("chat.json").write_text(json.dumps(whole))
        with open_store() as store:
            store.delete(session.id)
            list(import_chats(store, Path("chat.json"), report := Report()))
        assert report.skipped["picture"] == 1
    else:
        path = Paths.for_user().store
        path.write_bytes(bytes(4096) + path.read_bytes()[4096:])
    async with chatting("sees", resume=session.id, allow_remote=True) as session:
        told = warnings(await events_of(session, "Again"))
    assert colours_seen(eyes) == ([RED] if way == "export" else [RED, BLUE])
    assert ("The store no longer has 1 picture of this chat." in told) == (way == "export")
    with open_store() as store:
        store.delete(session.id)
        assert store.pictures.get([image(RED).digest]) == {}


def test_the_flag_attaches_pictures_and_incognito_keeps_none(eyes):
    first, second = put("a.png", RED), put("b.png", BLUE)
    assert tuffy("-p", "Which?", "--image", "a.png", "--image", str(second), "--incognito")[0] == 0
    assert (colours_seen(eyes), first.exists()) == ([RED, BLUE], True)
    assert not is_on_disk(kinds(eyes.heard(), "image")[0][1])
    status, _, complaint = tuffy("-p", "Which?", "--image", "c.png")
    assert (status, "There is no file c.png" in complaint, len(eyes.requests)) == (2, True, 1)
