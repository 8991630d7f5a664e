"""Asking a chat about long documents."""

from pathlib import Path

from tests.support.papers import HERON, KILN, long_text
from tuffy_tui.app.attaching import attach
from tuffy_tui.app.documents import opened_library
from tuffy_tui.core.attachments import Attachment, joined
from tuffy_tui.tools.attaching.targets import find_target

NESTS, REBUILT = "How many nests has the heron colony?", "Who rebuilt the brick kiln?"
BOOK = Attachment("file", "book.txt", long_text(HERON, KILN))


async def mention(agent, word, typed):
    target = find_target(word, Path.cwd(), agent.toolset.documents.registry)
    return joined((await attach(target, agent, print)).attachments, typed)


async def add_collection(folder):
    async with opened_library(Path.cwd()) as library:
        await library.update(library.registry.add_collection(folder.absolute()))


def last(server):
    return server.sent()[-1]
