"""What the app must not lose: each message that was sent, each draft left behind, and each reply that was shown."""

import re
import sqlite3
from contextlib import ExitStack, closing
from itertools import count
from unittest.mock import patch

from tests.store.support import assert_sound
from tuffy_tui.app.chat import Chat
from tuffy_tui.app.chats import ChatManager
from tuffy_tui.app.updates import ChatOpened, UnsentReturned
from tuffy_tui.core.paths import Paths
from tuffy_tui.ui.screen import ChatScreen
from tuffy_tui.ui.transcript.items import ReplyItem

_MARK = re.compile(r"[mr]\d+q")


def marks_in(*texts):
    return {mark for text in texts for mark in _MARK.findall(text)}


class LossTracker:
    """Each text has a mark. It is safe once that is in the store, or back in the box, where the user may delete it."""

    def __init__(self):
        self.sent = 0
        self._numbers = count()
        self._expected = {}
        self._kept = {}
        self._deleted = set()
        self._current = self._shown = ""

    def new_mark(self):
        return f"m{next(self._numbers)}q"

    def listening(self):
        send, forget = Chat.submit, ChatManager.close_for_deletion
        submit, subscribe = ChatScreen.submit, ChatManager.subscribe

        def noted_send(chat, message):
            self.sent += 1
            self._expect(message.text, "sent", chat)
            send(chat, message)

        async def noted_forget(chats, session):
            self._deleted.add(session)
            await forget(chats, session)

        def noted_submit(screen, text, *, is_a_command):
            if not is_a_command:
                self._expect(text, "submitted", screen.chat)
            submit(screen, text, is_a_command=is_a_command)

        def noted_subscribe(chats, listener, *more):
            def noted(update):
                screen = getattr(listener, "__self__", None)
                self._observe(screen, listener, update) if screen else listener(update)

            subscribe(chats, noted, *more)

        stack = ExitStack()
        stack.enter_context(patch.object(ChatScreen, "submit", noted_submit))
        stack.enter_context(patch.object(ChatManager, "subscribe", noted_subscribe))
        stack.enter_context(patch.object(Chat, "submit", noted_send))
        stack.enter_context(patch.object(ChatManager, "close_for_deletion", noted_forget))
        return stack

    def _observe(self, screen, listener, update):
        if isinstance(update, ChatOpened) and update.left_behind:
            for mark in marks_in(screen.composer.draft):
                self._expected.setdefault(mark, ("in a draft that was left", self._current))
        listener(update)
        if isinstance(update, ChatOpened):
            self._current, self._shown = screen.chat.agent.id, ""
            screen.call_later(self._note_shown, self._current)  # By then the transcript shows that chat.
        if isinstance(update, ChatOpened | UnsentReturned):  # Before the next key can wipe out what has come back.
            self.look(screen)

    def _note_shown(self, session):
        self._shown = session

    def look(self, screen):
        for mark in marks_in(screen.composer.draft):
            if mark.startswith("m"):
                self._expected.pop(mark, None)
        if screen.chat.is_shown and screen.chat.agent.id == self._shown:
            for item in screen.transcript.items[-4:]:
                if isinstance(item, ReplyItem):
                    self._expect(item.text, "shown", screen.chat)

    def note_quitting(self, screen):
        self._expect(screen.composer.draft, "in the draft at the end", screen.chat)

    def lost(self):
        """The marks that should be in the store and are not, each with what had become of it."""
        with closing(_connect()) as db:
            entries = db.execute("SELECT session, body FROM entries UNION ALL SELECT session, body FROM pending")
            stored = {mark: session for session, body in entries for mark in marks_in(body)}
            drafts = marks_in(*(text for (text,) in db.execute("SELECT text FROM drafts")))
        vanished = {mark: ("stored", session) for mark, session in self._kept.items() if mark not in stored}
        self._kept = stored
        self._expected = {
            mark: (state, session)
            for mark, (state, session) in (self._expected | vanished).items()
            if mark not in stored and mark not in drafts and session not in self._deleted
        }
        return {mark: state for mark, (state, _) in self._expected.items()}

    def reset(self):
        self._expected.clear()

    def _expect(self, text, state, chat):
        self._expected.update(dict.fromkeys(marks_in(text), (state, chat.agent.id)))


def check_store():
    assert_sound(Paths.for_user().store)
    with closing(_connect()) as db:
        entries = set(db.execute("SELECT session, id FROM entries"))
        links = db.execute("SELECT session, parent FROM entries UNION SELECT id, leaf FROM sessions")
        assert not [link for link in links if link[1] and link not in entries], "An entry points at nothing."
        assert not db.execute("SELECT id FROM pending").fetchall(), "A reply was left unfinished in the store."


def _connect():
    return sqlite3.connect(f"{Paths.for_user().store.as_uri()}?mode=rw", uri=True, timeout=30, isolation_level=None)
