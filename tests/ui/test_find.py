from tests.support.server import Say
from tests.support.user import running, strips_of
from tuffy_tui.core.attachments import Attachment, joined
from tuffy_tui.core.entries import Prompt
from tuffy_tui.ui.transcript.prompt_item import PromptItem


def long_chat(size=300, **texts):
    items = [PromptItem(Prompt(texts.get(f"e{number}", f"Message {number}"))) for number in range(size)]
    for number, item in enumerate(items):
        item.entry = f"e{number}"
    return items


def marked(user, attribute="reverse"):
    strips = strips_of(user.app)[: user.view.transcript.region.bottom]
    parts = [part for strip in strips for part in strip if any(map(str.isalnum, part.text))]
    return [part.text for part in parts if getattr(part.style, attribute)]


async def test_an_entry_is_revealed_unfolded_and_marked(server):
    async with running() as user:
        transcript = user.view.transcript
        transcript.reset(long_chat(e40="filler\n" * 200 + "At the Café Noir\n" + "filler\n" * 200))
        assert transcript.reveal("e40", "noir cafe")
        await user.sees("▎  At the Café Noir")
        assert (marked(user), marked(user, "underline")) == (["Café"], ["Noir"])
        assert not transcript.reveal("gone")
        transcript.reveal("e7")
        await user.sees("▎❯ Message 7 ")
        assert not transcript.items[40].is_open
        transcript.follow()
        await user.sees("Message 299")


async def test_find_steps_through_a_very_long_chat_and_into_what_is_folded(server):
    attached = joined([Attachment("file", "a.txt", "x\n" * 90 + "a hidden Héron")], "Read it")
    async with running() as user:
        user.view.transcript.reset(long_chat(5000, e3="The first heron", e2000=attached, e4000="heron and HERON"))
        await user.paste("Draft")
        await user.press("ctrl+f")
        await user.sees("Find in this chat")
        await user.paste("heron")
        await user.sees("4 of 4", "heron and HERON")
        assert (marked(user), marked(user, "underline")) == (["HERON"], ["heron"])
        await user.press("enter", "up")
        await user.sees("2 of 4", "│ a hidden Héron")
        await user.click("▲")
        await user.sees("1 of 4", "The first heron")
        await user.press("up")
        await user.sees("4 of 4")
        await user.press("down")
        await user.sees("1 of 4")
        await user.press("[")
        await user.sees("No match")
        await user.press("escape", "s")
        assert (user.draft, marked(user), "The first heron" in user.screen) == ("Drafts", [], True)


async def test_the_current_match_stays_in_view_when_the_window_shrinks(server):
    async with running() as user:
        user.view.transcript.reset(long_chat(e297="A heron"))
        await user.send("/find heron")
        await user.sees("1 of 1")
        await user.pilot.resize_terminal(60, 20)
        await user.until(lambda: user.view.transcript.size.height < 20 and marked(user) == ["heron"])


async def test_find_counts_what_arrives_while_it_is_open(server):
    server.will(say := Say("One heron", hold=True))
    async with running() as user:
        await user.send("A heron?")
        await user.sees("One heron")
        await user.send("Another heron?")
        await user.send("/find heron")
        await user.sees("2 of 2")
        say.release.set()
        await user.sees("2 of 3")
