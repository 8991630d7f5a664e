"""The application with no screen: a front end that only takes notes."""

import asyncio
from contextlib import asynccontextmanager
from pathlib import Path

from tests.support.sessions import until
from tuffy_tui.app.chats import ChatManager
from tuffy_tui.app.commands.context import CommandContext
from tuffy_tui.app.commands.registry import run_line
from tuffy_tui.app.downloads import Downloads
from tuffy_tui.app.jobs import Submission
from tuffy_tui.app.updates import ChoiceWanted, EventBatch
from tuffy_tui.config.launch import LaunchOptions
from tuffy_tui.core.entries import Prompt, Reply


class Headless:
    """`answers` are given to the questions in turn: a position for a choice, and text for a line."""

    def __init__(self, chats):
        self.chats, self.context = chats, CommandContext(chats, Downloads(chats), self)
        self.updates, self.events, self.toasts, self.views, self.answers = [], [], [], [], []
        self.links = []
        self.present = self.views.append
        chats.subscribe(lambda update: asyncio.get_running_loop().call_soon(self._take, update))

    @property
    def chat(self):
        return self.chats.current

    @property
    def messages(self):
        return [entry.body.text for entry in self.chat.history.entries if isinstance(entry.body, Prompt | Reply)]

    def got(self, kind):
        return [each for each in (*self.updates, *self.events) if isinstance(each, kind)]

    async def enter(self, line):
        if not await run_line(self.context, line):
            self.chat.submit(Submission(line))

    async def do(self, *lines):
        for line in lines:
            await self.enter(line)
            await self.rests()

    async def rests(self):
        def is_at_rest():
            chat = self.chat
            return chat.has_started and chat.held is None and not (chat.running or chat.waiting or chat.next_model)

        await until(is_at_rest)
        await asyncio.sleep(0)

    def toast(self, text, severity="information"):
        self.toasts.append(text)

    async def choose(self, heading, text, answers):
        return answers[self.answers.pop(0)]

    async def ask_line(self, heading, value, note=""):
        return self.answers.pop(0)

    async def open_link(self, url):
        self.links.append(url)

    def key_for(self, action):
        return f"/{action}"

    def draft_text(self):
        return self.chat.draft.text

    def with_attachments(self, text):
        return text

    def follow_reply(self):
        pass

    def reread_store(self):
        pass

    def _take(self, update):
        self.updates.append(update)
        if isinstance(update, EventBatch):
            self.events += update.take()
        elif isinstance(update, ChoiceWanted):
            update.answer.set_result(update.answers[self.answers.pop(0)])


@asynccontextmanager
async def headless(**launch):
    front_end = Headless(chats := ChatManager(LaunchOptions(Path.cwd(), **launch)))
    await chats.read_settings()
    chats.start(())
    try:
        await front_end.rests()
        yield front_end
    finally:
        await chats.close()
    bugs = chats.services.paths.logs / "errors.log"
    assert not bugs.exists(), bugs.read_text()
