from tests.support.user import running
from tuffy_tui.core.entries import Prompt
from tuffy_tui.ui.chat.prompt_item import PromptItem


def long_chat(size=300, **texts):
    items = [PromptItem(Prompt(texts.get(f"e{number}", f"Message {number}"))) for number in range(size)]
    for number, item in enumerate(items):
        item.entry = f"e{number}"
    return items


def marked(user, attribute="reverse"):
    strips = user.app.screen._compositor.render_strips()[: user.chat.transcript.region.bottom]
    parts = [part for strip in strips for part in strip if any(map(str.isalnum, part.text))]
    return [part.text for part in parts if getattr(part.style, attribute)]


async def test_an_entry_is_revealed_unfolded_and_marked(server):
    async with running() as user:
        transcript = user.chat.transcript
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
