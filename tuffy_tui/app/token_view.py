"""The token view: switching it, scoring replies for it, and choosing one of a token's alternatives."""

import re
from functools import partial

from tuffy_tui.agent.model.scoring import require_author
from tuffy_tui.app.chat import Chat
from tuffy_tui.app.commands.context import CommandContext
from tuffy_tui.app.commands.views import Alternatives
from tuffy_tui.app.rewriting import reply_parts, require_reply, restart
from tuffy_tui.context.branch import places_of
from tuffy_tui.context.token_places import edits_after_choice
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.events import Scored
from tuffy_tui.core.messages import ReplyStart

# A reply's id, then from a click a token's position, then from the list of alternatives a token's id.
_ARGUMENT = re.compile(r"(\S*)(?: (\d{1,9}))?(?: (\d{1,9}))?")


def switch(context: CommandContext, entry: str) -> None:
    """Switch the view on or off. Switching it on scores the last reply. With `entry`, that reply is scored."""
    chat, log, provider = context.chat, context.chat.history.tokens, context.chat.provider
    chat.require_no_answers()
    if entry:
        require_author(require_reply(chat, entry)[entry], provider)
    elif provider and not (provider.is_local or log.is_on or log.replies):
        cause = f"{provider.name} is not run by Tuffy, so it shows no token probabilities."
        raise UsageError(cause, "They need a local model. /rewrite edits any reply.")
    _set(chat, is_on=bool(entry) or not log.is_on)
    if log.is_on:
        chat.enqueue("/tokens", partial(_score, chat, entry))


def show_or_choose(context: CommandContext, argument: str) -> None:
    """Show the alternatives of a token, by default the last reply's least likely one, or go on from one of them."""
    chat, log = context.chat, context.chat.history.tokens
    chat.require_no_answers()
    if not (match := _ARGUMENT.fullmatch(argument)):
        raise UsageError("/alternatives takes a reply's id, or nothing for the last reply.")
    if chat.running and match[1] in log.replies and not places_of(chat.history.entries, [match[1]]):
        raise UsageError("That reply is still being written.", "Wait for it, or stop it with Esc.")
    entry, reply = list(require_reply(chat, match[1]).items())[-1]
    tokens, index = log.replies.get(entry, []), int(match[2]) if match[2] else None

    def show() -> None:
        if (tokens := log.replies.get(entry)) and chat is context.chat:
            answer = [at for at, token in enumerate(tokens) if token.part != "reasoning"] or range(len(tokens))
            least_likely = min(answer, key=lambda at: 1 if (own := tokens[at].probability) is None else own)
            at = least_likely if index is None else min(index, len(tokens) - 1)
            context.front_end.present(Alternatives(entry, tokens, at))

    async def score_and_show() -> None:
        if await _score(chat, entry):
            show()

    if index is not None and match[3]:
        require_author(reply, chat.provider)
        chat.enqueue("/alternatives", partial(_choose, chat, entry, index, int(match[3])), is_a_turn=True)
        context.front_end.follow_reply()
    elif log.is_scored(entry) or (index is not None and index < len(tokens) and tokens[index].candidates):
        _set(chat, is_on=True)
        show()
    else:
        require_author(reply, chat.provider)
        _set(chat, is_on=True)
        chat.enqueue("/alternatives", score_and_show)


def _set(chat: Chat, *, is_on: bool) -> None:
    if chat.history.tokens.is_on != is_on:
        chat.history.tokens.is_on = is_on
        chat.emit(Scored())
        chat.announce_change()


async def _score(chat: Chat, entry: str) -> bool:
    """Score what the loaded model wrote of a reply, or of the last one. False if that was cancelled."""
    log, provider = chat.history.tokens, chat.provider
    for id, reply in reply_parts(chat.history.entries, entry).items():
        is_own = provider and provider.is_local and provider.origin == reply.origin
        if log.is_on and is_own and not log.is_scored(id) and not await chat.agent.score(id, chat.emit):
            return False
    return True


async def _choose(chat: Chat, entry: str, index: int, token: int) -> None:
    chat.require_one_model("Going on from a token")
    reply, tokens = require_reply(chat, entry)[entry], chat.history.tokens.replies.get(entry, [])
    require_author(reply, chat.provider)
    candidates = tokens[index].candidates if index < len(tokens) else ()
    if not (chosen := next((each for each in candidates if each.id == token), None)):
        raise UsageError("That is not one of the token's alternatives.", "/alternatives lists them.")
    edits = edits_after_choice(reply, tokens, index, chosen.label)
    start = ReplyStart((*(each.id for each in tokens[:index]), token))
    await restart(chat, entry, start, edits, "" if tokens[index].part == "reasoning" else reply.reasoning_cut, tokens)
