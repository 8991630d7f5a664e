"""Reads a conversation from ChatGPT's export. Several of its nodes can make one reply."""

import re
from collections import Counter
from typing import NamedTuple

from tuffy_tui.core.entries import Body, Prompt, Reply
from tuffy_tui.core.messages import ToolCall, ToolResult
from tuffy_tui.store.transfer.fields import (
    arguments,
    derived_id,
    items,
    keyword,
    name,
    paragraphs,
    record,
    text,
    timestamp,
)
from tuffy_tui.store.transfer.records import Record
from tuffy_tui.store.transfer.tree import Chat, Tree, parents_first

_HOST = "chatgpt.com"
_CITATION = re.compile("\ue200[^\ue200\ue201]*\ue201|[\ue203-\ue206]")
_NOT_SHOWN = ("user_editable_context", "model_editable_context")


class _BranchState(NamedTuple):
    """A branch after a node: its last entry, and any reasoning or call that a later node completes."""

    entry: str | None = None
    created: float = 0.0
    reasoning: str = ""
    call: ToolCall | None = None


def read(conversation: Record, default_time: float, skipped: Counter[str]) -> Chat:
    nodes = {text(id): record(node) for id, node in record(conversation["mapping"]).items() if id}
    created = timestamp(conversation.get("create_time"), default_time)
    times = {id: timestamp(record(node.get("message")).get("create_time"), 0) for id, node in nodes.items()}
    parents = {id: name(nodes[id].get("parent")) for id in sorted(nodes, key=times.__getitem__)}
    with_children = set(parents.values())
    tree, states = Tree(), {"": _BranchState(created=created)}
    for id, parent in parents_first(parents):
        message, state = record(nodes[id].get("message")), states[parent]
        slug = text(record(message.get("metadata")).get("model_slug")) or text(conversation.get("default_model_slug"))
        model = slug or "ChatGPT"
        bodies, state = _bodies(id, message, state, model, skipped) if message else ([], state)
        if state.reasoning and id not in with_children:
            bodies.append(Reply("", state.reasoning, model, outcome="interrupted", host=_HOST))
        node_time = times[id] or state.created
        states[id] = state._replace(entry=tree.add(id, bodies, state.entry, node_time), created=node_time)
    # A truncated file loses the conversation's id, which comes last, so the first message gives an id too.
    own_id = name(conversation.get("conversation_id")) or name(conversation.get("id"))
    fallback_id = derived_id("chatgpt", tree.entries[0].id if tree.entries else "", str(created))
    leaf = states.get(name(conversation.get("current_node")), _BranchState()).entry
    updated = timestamp(conversation.get("update_time"), 0)
    chat = tree.chat(
        derived_id("chatgpt", own_id) if own_id else fallback_id,
        text(conversation.get("title")),
        created,
        updated,
        leaf,
    )
    return chat._replace(earlier_ids=(fallback_id,))


def _bodies(
    id: str, message: Record, state: _BranchState, model: str, skipped: Counter[str]
) -> tuple[list[Body], _BranchState]:
    author, content, metadata = (record(message.get(key)) for key in ("author", "content", "metadata"))
    role, kind = keyword(author.get("role")), content.get("content_type")
    recipient = text(message.get("recipient")) or "all"
    if kind == "reasoning_recap":
        return [], state
    if kind == "thoughts":
        thoughts = (record(each) for each in items(content.get("thoughts")))
        parts = (paragraphs(text(each.get("summary")), text(each.get("content"))) for each in thoughts)
        return [], state._replace(reasoning=paragraphs(state.reasoning, *parts))
    message_text = _text_of(content, metadata, skipped)
    if role == "tool" and (message_text or state.call):
        call = state.call or ToolCall(derived_id(id), text(author.get("name")) or "tool", "{}")
        asked = [] if state.call else [Reply("", state.reasoning, model, calls=(call,), host=_HOST)]
        result = ToolResult(call.id, call.name, message_text, "failed" if kind == "system_error" else "")
        return [*asked, result], _BranchState(state.entry, state.created)
    if role == "assistant" and recipient != "all":
        call = ToolCall(derived_id(id), recipient, arguments(message_text))
        return [Reply("", state.reasoning, model, calls=(call,), host=_HOST)], state._replace(reasoning="", call=call)
    if kind in _NOT_SHOWN or (
        message_text and (role == "system" or metadata.get("is_visually_hidden_from_conversation"))
    ):
        skipped["hidden"] += 1
    elif message_text and role == "user":
        return [Prompt(message_text)], _BranchState(state.entry, state.created)
    elif message_text and role == "assistant":
        return [Reply(message_text, state.reasoning, model, host=_HOST)], _BranchState(state.entry, state.created)
    elif message_text or (role != "tool" and kind not in ("text", "multimodal_text")):
        skipped["unknown"] += 1
    return [], state


def _text_of(content: Record, metadata: Record, skipped: Counter[str]) -> str:
    parts = [text(content.get(key)) for key in ("text", "result")]
    media = [f"[File: {text(record(each).get('name'))}]" for each in items(metadata.get("attachments"))]
    unnamed = []
    for part in items(content.get("parts")):
        if isinstance(part, str) or "text" in record(part):
            parts.append(text(part) or text(record(part).get("text")))
        elif record(part):
            unnamed.append("[Image]" if "image" in text(part.get("content_type")) else "[Audio or video]")
    skipped["media"] += len(media or unnamed)
    # A citation is a marker in private-use characters, and the metadata says what stood in its place.
    references = map(record, items(metadata.get("content_references")))
    shown = {text(each.get("matched_text")): text(each.get("alt")) for each in references}
    return _CITATION.sub(lambda found: shown.get(found[0], ""), paragraphs(*(media or unnamed), *parts))
