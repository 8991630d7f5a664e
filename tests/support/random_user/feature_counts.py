"""Counting the features that did their work, since an action that aims at one may well miss it."""

import inspect
from collections import Counter
from contextlib import ExitStack
from functools import wraps
from pathlib import Path
from unittest.mock import patch

from textual.events import Click

from tuffy_tui.agent.agent import Agent
from tuffy_tui.app import rewriting, saved_chats, token_view
from tuffy_tui.app.chat import Chat
from tuffy_tui.app.command_expansion import Expansion
from tuffy_tui.app.comparing.comparison import Comparison
from tuffy_tui.documents.library import Library
from tuffy_tui.models.embedding import Embedder
from tuffy_tui.ui.help import HelpDialog
from tuffy_tui.ui.status.sidebar import Sidebar
from tuffy_tui.ui.transcript.dialogs import SystemPromptDialog
from tuffy_tui.ui.transcript.token_dialogs import ReplyDialog
from tuffy_tui.ui.welcome import Welcome


def _locals_in(comparison):
    return sum(side.provider.is_local for side in comparison.sides) if comparison.sides else None


# For each feature, a function that has to return, and a test of its result and its arguments.
_FEATURES = {
    "compare two remote": (Comparison, "ask", lambda _, it, *__: _locals_in(it) == 0),
    "compare local with remote": (Comparison, "ask", lambda _, it, *__: _locals_in(it) == 1),
    "compare two local": (Comparison, "ask", lambda _, it, *__: _locals_in(it) == 2),
    "compare blind": (Comparison, "ask", lambda _, it, *__: it.sides and it.is_blind),
    "keep A": (Comparison, "decide", lambda _, __, place: place == 0),
    "keep B": (Comparison, "decide", lambda _, __, place: place == 1),
    "keep neither": (Comparison, "decide", lambda _, it, place: it.sides and place is None),
    "token view": (token_view, "switch", lambda _, context, __: context.chat.history.tokens.is_on),
    "score a reply": (Agent, "score", lambda is_scored, *_: is_scored),
    "click a token": (token_view, "show_or_choose", lambda _, __, argument: len(argument.split()) == 2),
    "go on from an alternative": (token_view, "restart", lambda *_: True),
    "rewrite to the end": (ReplyDialog, "action_finish", lambda _, __, how: how == "end"),
    "rewrite from the cursor": (ReplyDialog, "action_finish", lambda _, __, how: how == "cursor"),
    "save a rewrite": (rewriting, "go_back", lambda *_: True),
    "local model continues a rewrite": (rewriting, "restart", lambda *_: True),
    "system prompt editor": (SystemPromptDialog, "action_save", lambda *_: True),
    "send with own system prompt": (Chat, "submit", lambda _, chat, __: "system_prompt" in chat.config.own),
    "own command": (Expansion, "message", lambda *_: True),
    "idea": (Welcome, "use", lambda *_: True),
    "idea that dictates": (Welcome, "use", lambda _, __, idea: idea.command == "/dictate"),
    "search the help": (HelpDialog, "on_input_changed", lambda _, __, event: event.value.strip()),
    "list scripts": (saved_chats, "find", lambda rows, *_, scripted=False, **__: rows and scripted),
    "index a document": (Library, "update", lambda _, __, it, *___, **____: not Path(it.root).is_dir()),
    "index a folder": (Library, "update", lambda _, __, it, *___, **____: Path(it.root).is_dir()),
    "find passages": (Library, "search", lambda hits, *_: hits),
    "recall model": (Embedder, "vectors", lambda vectors, *_: vectors),
}


class FeatureCounter:
    def __init__(self):
        self.counts = Counter(dict.fromkeys([*_FEATURES, "click in the sidebar"], 0))
        self._last_click = None

    def listening(self):
        stack = ExitStack()
        for name, (owner, function, test) in _FEATURES.items():
            stack.enter_context(patch.object(owner, function, self._counted(getattr(owner, function), name, test)))
        return stack

    def observe(self, message):
        """Gets a message once for each widget that it passes."""
        if isinstance(message, Click) and message.widget and message is not self._last_click:
            self._last_click = message
            self.counts["click in the sidebar"] += any(isinstance(it, Sidebar) for it in message.widget.ancestors)

    def _counted(self, function, name, test):
        def count(result, args, options):
            self.counts[name] += bool(test(result, *args, **options))
            return result

        async def awaited(*args, **options):
            return count(await function(*args, **options), args, options)

        def called(*args, **options):
            return count(function(*args, **options), args, options)

        return wraps(function)(awaited if inspect.iscoroutinefunction(function) else called)
