"""Reads messages in the format of OpenAI's chat API. They have no ids, so each gets a hash of the chat up to it."""

from collections import Counter

from tuffy_tui.core.entries import Body, Note, Prompt, Reply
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
from tuffy_tui.store.transfer.tree import Chat, Tree


def read(conversation: Record, default_time: float, skipped: Counter[str]) -> Chat:
    created = at = _time_of(conversation, default_time)
    reader = _Reader(text(conversation.get("model")) or "Assistant", skipped)
    tree, leaf = Tree(), None
    node, answered = "", list[str]()
    for message in items(conversation["messages"]):
        at = _time_of(record(message), at)
        if bodies := reader.bodies(message):
            node = derived_id(node, *map(_identity, bodies))
            leaf = tree.add(node, bodies, leaf, at)
            if isinstance(bodies[-1], Reply):
                answered.append(node)
    own_id = name(conversation.get("id"))
    created = min([created, *(entry.created for entry in tree.entries)])
    chat = tree.chat(
        derived_id("openai", own_id) if own_id else node, text(conversation.get("title")), created, 0, leaf
    )
    return chat if own_id else chat._replace(earlier_ids=answered[::-1])


def _time_of(source: Record, default: float) -> float:
    return timestamp(source.get("created") or source.get("created_at") or source.get("timestamp"), default)


def _identity(body: Body) -> str:
    """A hash of a body's content. It names each field, so that a field added to entries later changes no id."""
    match body:
        case Prompt():
            return derived_id("user", body.text, *(note.text for note in body.notes))
        case Reply():
            return derived_id(
                "assistant", body.text, body.reasoning, *(each.name + each.arguments for each in body.calls)
            )
    assert isinstance(body, ToolResult)
    return derived_id("tool", body.text)


class _Reader:
    def __init__(self, model: str, skipped: Counter[str]) -> None:
        self._model = model
        self._skipped = skipped
        self._notes: list[Note] = []
        self._unanswered: dict[str, ToolCall] = {}
        self._calls = 0

    def bodies(self, message: object) -> list[Body]:
        if not isinstance(message, dict):
            self._skipped["damaged"] += 1
            return []
        content_text = self._text_of(message.get("content")) or text(message.get("refusal"))
        match keyword(message.get("role")):
            case "system" | "developer":
                # A resumed chat gets Tuffy's system prompt, so this one becomes a note on the next message.
                self._notes += [Note("system", content_text)] if content_text else []
            case "user" if content_text:
                notes, self._notes, self._unanswered = tuple(self._notes), [], {}
                return [Prompt(content_text, notes)]
            case "user":
                self._skipped["damaged"] += 1
            case "assistant":
                return self._reply(message, content_text)
            case "tool" | "function":
                return self._result(message, content_text)
            case _:
                self._skipped["unknown"] += 1
        return []

    def _reply(self, message: Record, content_text: str) -> list[Body]:
        self._unanswered = {}
        asked = [*items(message.get("tool_calls")), {"function": message.get("function_call")}]
        for each in map(record, asked):
            if function := record(each.get("function")):
                call = self._call(text(function.get("name")), arguments(function.get("arguments")))
                id = name(each.get("id"))
                self._unanswered[id if id and id not in self._unanswered else call.id] = call
        reasoning = text(message.get("reasoning_content")) or text(message.get("reasoning"))
        if not (content_text or reasoning or self._unanswered):
            self._skipped["damaged"] += 1
            return []
        return [
            Reply(
                content_text,
                reasoning,
                text(message.get("model")) or self._model,
                calls=tuple(self._unanswered.values()),
            )
        ]

    def _result(self, message: Record, content_text: str) -> list[Body]:
        if not self._unanswered:
            call = self._call(text(message.get("name")), "{}")
            return [Reply(model=self._model, calls=(call,)), ToolResult(call.id, call.name, content_text)]
        wanted = name(message.get("tool_call_id"))
        call = self._unanswered.pop(wanted if wanted in self._unanswered else next(iter(self._unanswered)))
        return [ToolResult(call.id, call.name, content_text)]

    def _call(self, tool: str, given: str) -> ToolCall:
        self._calls += 1
        return ToolCall(f"imported-{self._calls}", tool or "tool", given)

    def _text_of(self, content: object) -> str:
        if not isinstance(content, list):
            is_data = isinstance(content, dict) and "text" not in content
            return arguments(content) if is_data else name(content) or text(record(content).get("text"))
        parts = []
        for part in content:
            if content_text := text(part) or text(record(part).get("text")) or text(record(part).get("refusal")):
                parts.append(content_text)
            elif (kind := text(record(part).get("type"))) and "text" not in kind:
                is_media = any(word in kind for word in ("image", "audio", "file", "video"))
                self._skipped["media" if is_media else "unknown"] += 1
                if is_media:
                    parts.append("[Image]" if "image" in kind else "[File]")
        return paragraphs(*parts)
