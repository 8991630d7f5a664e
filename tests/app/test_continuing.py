"""Continuing or retrying a reply that a summary has replaced."""

import random
from contextlib import suppress

import pytest

from tests.support.headless import headless
from tests.support.server import Say
from tuffy_tui.context.prompts import CONTINUE
from tuffy_tui.core.entries import Reply
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.events import Compacted, Notice
from tuffy_tui.providers.local import LocalProvider

STORY = "".join(f"Night {number} was dark. " for number in range(60)) + "And then the door"
COMMANDS = ("/continue", "/compact", "/retry", "/previous", "/next", "/undo", "/pin reply")


@pytest.fixture
def local(configure, tiny):
    preset = ("[models.tiny]", 'provider = "local"', f"model = '{tiny}'", "threads = 1", "context = 2048")
    settings = ("[memory]", "enabled = false", "[sampling]", "max_tokens = 100", "seed = 1")
    configure('default_model = "tiny"', "titles = false", *preset, *settings)


async def test_a_local_model_writes_on_from_the_last_words_of_a_summarised_reply(local, monkeypatch):
    requests, stream = [], LocalProvider.stream
    monkeypatch.setattr(LocalProvider, "stream", lambda *given: requests.append(given[1]) or stream(*given))
    async with headless(no_tools=True) as app:
        await app.do("Tell me a story. " * 50, "/compact", "/continue")
        assert (len(app.got(Compacted)), requests[-1].written) == (1, app.messages[1])
        assert [message.role for message in requests[-1].messages] == ["system", "user"]
        await app.do("/retry")
        assert requests[-1].written == app.messages[1]


async def test_a_server_is_shown_the_end_of_a_summarised_reply_once(server):
    server.will(Say(STORY, finish="length"), Say(status=400, raw=b"{}"), " opened.")
    async with headless(no_tools=True) as app:
        await app.do("Tell me a story.", "/compact", "/continue", "/continue")
        notes, ending, request = server.sent()[1:]
        assert ("They talked" in notes, ending, request) == (True, f"…{STORY[-600:]}", CONTINUE)
        await app.do("Thanks")
        assert server.sent()[1:] == [notes, ending, CONTINUE, " opened.", "Thanks"]


async def test_a_greeting_with_no_question_cannot_be_retried(server):
    async with headless() as app:
        await app.chat.history.add(Reply("How can I help?"), emit=app.chat.emit)
        await app.do("/retry")
        assert (app.got(Notice)[-1].text, server.requests) == ("There is nothing to try again.", [])


@pytest.mark.parametrize("seed", range(3))
async def test_any_order_of_compacting_continuing_and_retrying_leaves_a_chat_that_works(seed, local):
    rng = random.Random(seed)
    async with headless(no_tools=True) as app:
        for line in rng.choices(["Tell me a story. " * 20, "/compact", "/continue", *COMMANDS], k=25):
            with suppress(UsageError):
                await app.do(line)
        await app.do("Hello")
        assert (app.messages[-2], bool(app.messages[-1])) == ("Hello", True)
