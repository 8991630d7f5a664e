"""Other apps' exports, made up after their published shapes."""

import io
import json
from zipfile import ZIP_DEFLATED, ZipFile

START = 1_700_000_000


def node(role, content, *, to="all", name=None, **metadata):
    content = {"content_type": "text", "parts": [content]} if isinstance(content, str) else content
    return {"author": {"role": role, "name": name}, "content": content, "recipient": to, "metadata": metadata}


def chatgpt(id, messages, *, parents=None, current=None, title=None):
    """`messages` follow each other, but for those whose place is in `parents`. -1 is the root."""
    mapping = {f"{id}-root": {"id": f"{id}-root", "message": None, "parent": None}}
    for place, message in enumerate(messages):
        parent = (parents or {}).get(place, place - 1)
        mapping[f"{id}-{place}"] = {
            "id": f"{id}-{place}",
            "message": message | {"create_time": START + place},
            "parent": f"{id}-{parent if parent >= 0 else 'root'}",
        }
    return {
        "title": title or f"Chat {id}",
        "create_time": START,
        "update_time": START + len(messages),
        "mapping": mapping,
        "current_node": f"{id}-{len(messages) - 1 if current is None else current}",
        "default_model_slug": "gpt-5",
        "conversation_id": id,
    }


def alternating(*texts):
    return [node(("user", "assistant")[place % 2], text) for place, text in enumerate(texts)]


def claude(id, messages, *, parents=None):
    """A message is its text, or its fields. Senders alternate, unless it names its own."""
    listed = []
    for place, message in enumerate(messages):
        fields = {"content": [{"type": "text", "text": message}]} if isinstance(message, str) else message
        parent = (parents or {}).get(place, place - 1)
        listed.append(
            {
                "uuid": f"{id}-{place}",
                "sender": ("human", "assistant")[place % 2],
                "created_at": f"2025-03-01T10:{place:02}:00.000000Z",
                "parent_message_uuid": f"{id}-{parent}" if parent >= 0 else "00000000-0000-4000-8000-000000000000",
                **fields,
            }
        )
    times = {"created_at": "2025-03-01T10:00:00Z", "updated_at": "2025-03-01T11:00:00Z"}
    return {"uuid": id, "name": f"Chat {id}", **times, "chat_messages": listed}


def openai(*texts):
    return [{"role": ("user", "assistant")[place % 2], "content": text} for place, text in enumerate(texts)]


def zipped(members, compression=ZIP_DEFLATED):
    buffer = io.BytesIO()
    with ZipFile(buffer, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content if isinstance(content, bytes) else json.dumps(content))
    return buffer.getvalue()


TOOL_USING_CHATGPT = chatgpt(
    "tools",
    [
        node("system", "", is_visually_hidden_from_conversation=True),
        node("user", {"content_type": "user_editable_context", "user_profile": "A baker"}),
        node("user", {"content_type": "multimodal_text", "parts": [{"content_type": "image_asset_pointer"}, "Sum it"]}),
        node("assistant", {"content_type": "thoughts", "thoughts": [{"summary": "Adding", "content": "Use Python."}]}),
        node("assistant", {"content_type": "reasoning_recap", "content": "Thought for 2s"}),
        node("assistant", {"content_type": "code", "text": "2 + 2"}, to="python"),
        node("tool", {"content_type": "execution_output", "text": "4"}, name="python"),
        node("tool", {"content_type": "tether_quote", "text": "Four is even."}, name="browser"),
        node(
            "assistant",
            "It is four. \ue200cite\ue202turn0\ue201\ue200cite\ue202turn1\ue201",
            model_slug="o3",
            content_references=[
                {"matched_text": "\ue200cite\ue202turn0\ue201", "alt": "([Sums](https://sums.example))"}
            ],
        ),
    ],
)
TOOL_USING_CLAUDE = claude(
    "tools",
    [
        {
            "text": "Read this",
            "attachments": [{"file_name": "notes.txt", "extracted_content": "Buy flour."}],
            "files": [{"file_name": "cake.png"}],
        },
        {
            "content": [
                {"type": "thinking", "thinking": "Look it up."},
                {"type": "text", "text": "One moment."},
                {"type": "tool_use", "id": "t1", "name": "web_search", "input": {"query": "flour"}},
                {"type": "tool_result", "tool_use_id": "t1", "content": [{"type": "text", "text": "Aisle 3"}]},
                {"type": "tool_use", "name": "repl", "input": {}},
                {"type": "tool_result", "content": [{"text": "Oops"}], "is_error": True},
                {"type": "hologram"},
                {"type": "text", "text": "It is in aisle 3."},
            ]
        },
    ],
)
TOOL_USING_OPENAI = [
    {"role": "system", "content": "Be brief."},
    {
        "role": "user",
        "content": [{"type": "text", "text": "Weather?"}, {"type": "image_url", "image_url": {"url": "x"}}],
    },
    {
        "role": "assistant",
        "content": None,
        "reasoning_content": "Ask twice.",
        "tool_calls": [{"id": id, "function": {"name": "weather", "arguments": f'{{"city": "{id}"}}'}} for id in "AB"],
    },
    {"role": "tool", "tool_call_id": "B", "content": "Rain"},
    {"role": "tool", "tool_call_id": "A", "content": "Sun"},
    {"role": "narrator", "content": "Meanwhile"},
    {"role": "assistant", "content": "Sun, then rain."},
]
