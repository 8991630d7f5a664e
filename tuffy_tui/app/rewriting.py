"""Editing a reply, and having the model go on from an edit or from a chosen token. Each makes a new branch."""

from collections.abc import Sequence
from functools import partial

from tuffy_tui.agent.history.branches import ask_again, go_back, go_to, place_of
from tuffy_tui.agent.model.scoring import request_at
from tuffy_tui.app.chat import Chat
from tuffy_tui.app.commands.context import CommandContext
from tuffy_tui.app.commands.views import ReplyEditor
from tuffy_tui.context.prompts import CONTINUE
from tuffy_tui.context.tree import is_blank, is_message
from tuffy_tui.core.edits import edits_after, joined_reply
from tuffy_tui.core.entries import CONTINUE_REPLY, Edit, Entry, Reply, Retried
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.messages import ReplyStart
from tuffy_tui.core.token_log import Restart
from tuffy_tui.core.tokens import Token
from tuffy_tui.text.formatting import encodable


def reply_parts(entries: Sequence[Entry], entry: str = "") -> dict[str, Reply]:
    """By id, the reply `entry` or else the last one, after those that it continues. Empty if there is none."""
    parts: dict[str, Reply] = {}
    is_continued = False
    for each in filter(is_message, reversed(entries)):
        is_wanted = is_continued if parts else each.id == entry if entry else not is_blank(each)
        if isinstance(each.body, Reply) and is_wanted:
            parts = {each.id: each.body} | parts
        elif parts and each.body != CONTINUE_REPLY:
            break
        is_continued = each.body == CONTINUE_REPLY
    return parts


def require_reply(chat: Chat, entry: str) -> dict[str, Reply]:
    if not (parts := reply_parts(chat.history.entries, entry)):
        raise UsageError(f"There is no reply {entry} on this branch." if entry else "There is no reply yet.")
    return parts


def open_editor(context: CommandContext, entry: str) -> None:
    chat = context.chat
    chat.require_current()
    if chat.is_working:
        raise UsageError("A reply is being written.", "Wait for it, or stop it with Esc.")
    chat.require_one_model("/rewrite")
    parts = require_reply(chat, entry)
    if any(part.calls for part in parts.values()):
        raise UsageError("That reply calls tools, so it cannot be edited.", "Edit the answer that follows it.")
    reply = joined_reply(list(parts.values()))

    def finish(text: str, continues: bool) -> None:
        text = encodable(text).rstrip(" \t")  # A token starts with its space, so the model would write a second one.
        if not text.strip():
            raise UsageError("The reply is empty.", "Write its first words. /retry asks for a whole new one.")
        edited = Reply(
            text,
            reply.reasoning,
            reply.model,
            reply.origin,
            reasoning_seconds=reply.reasoning_seconds,
            host=reply.host,
            cost_usd=0.0,
            reasoning_cut=reply.reasoning_cut,
            edits=edits_after(reply, text),
        )
        if continues:
            chat.queue_deferred_model()
        if continues or text != reply.text:
            run = partial(_rewrite, chat, next(iter(parts)), edited, continues)
            chat.enqueue("/rewrite", run, is_a_turn=continues, text=text)
            context.front_end.follow_reply()

    note = "The old reply stays, as a branch."
    if chat.provider and not chat.provider.is_local:
        note += f" {chat.provider.name} cannot resume in mid-sentence, so it is asked for the rest in a new message."
    context.front_end.present(ReplyEditor(reply.text, note, finish))


async def _rewrite(chat: Chat, entry: str, edited: Reply, continues: bool) -> None:
    """Save the edit as a branch before any model gets it, so that a quit or a crash cannot lose it."""
    history, provider = chat.history, chat.provider
    try:  # An earlier job may have started a comparison, or left the reply's branch.
        chat.require_one_model("/rewrite")
        place = place_of(history, entry)
    except UsageError:
        chat.return_waiting()  # First, so that the draft has them in order.
        chat.draft.put_back(edited.text)
        raise
    await go_back(history, place, Retried(), chat.emit, [edited])
    if continues and provider and provider.is_local:
        is_own = provider.origin == edited.origin
        edits = tuple(edit for edit in edited.edits if is_own or not edit.is_in_reasoning)
        start = ReplyStart(reasoning=edited.reasoning if is_own else "", text=edited.text)
        known = history.tokens.replies.get(entry, ())
        await restart(chat, history.entries[-1].id, start, edits, edited.reasoning_cut if is_own else "", known)
    elif continues:
        await chat.send_now(CONTINUE)
    else:
        await chat.remeasure()


async def restart(
    chat: Chat, entry: str, start: ReplyStart, edits: tuple[Edit, ...], reasoning_cut: str, known: Sequence[Token]
) -> None:
    """Have the local model write a reply from `start`, in place of `entry`. If nothing comes, `entry` is back.

    `known` are the scored tokens of the reply that it varies.
    """
    history = chat.history
    assert chat.provider
    asked = request_at(chat.agent.builder_for(chat.provider), place := place_of(history, entry))
    await ask_again(history, place, chat.emit)
    history.tokens.restart = Restart(start, edits, reasoning_cut, asked.think, asked.effort, known)
    try:
        await chat.send_now(None)
    finally:
        history.tokens.restart = None
    has_reply = any(isinstance(each.body, Reply) and not is_blank(each) for each in history.entries[place:])
    if not has_reply and all(each.id != entry for each in history.entries):
        await go_to(history, [entry], chat.emit)
