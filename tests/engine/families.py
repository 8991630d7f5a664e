"""Small templates that spell calls as the model families do, and what a model of each would write."""

import json
from typing import NamedTuple

from tuffy_tui.core.messages import ToolSpec

DATE = "2026-01-01"
NOTE = {"text": 'Say "é" <b>\n  twice', "code": "007", "lines": 3, "tags": ["a"]}
_PROPERTIES = {key: {"type": "string"} for key in ("text", "code")}
_PROPERTIES |= {"lines": {"type": "integer"}, "tags": {"type": "array", "items": {"type": "string"}}}
TOOLS = (
    ToolSpec("note", "Save a note.", json.dumps({"type": "object", "properties": _PROPERTIES, "required": ["text"]})),
    ToolSpec("now", "The time.", json.dumps({"type": "object", "properties": {}})),
)
_JSON = json.dumps(NOTE, ensure_ascii=False)
_TEXT = NOTE["text"]
_RAW = "{{ v if v is string else v | tojson }}"
_EACH = "{% for k, v in f.arguments.items() %}"
_CALL_JSON = '{"name": "{{ f.name }}", "arguments": {{ f.arguments | tojson }}}'
_STRICT = (
    "{% if m.role == 'user' and loop.previtem and loop.previtem.role in ('user', 'tool') %}"
    "{{ raise_exception('Roles must alternate') }}{% endif %}"
)


def template(call, start="", separator="", end="", *, lists=True, rule="", reply_opening=""):
    return (
        ("{% if tools %}<|im_start|>tools\n{{ tools | tojson }}<|im_end|>{% endif %}" if lists else "")
        + "{% for m in messages %}" + rule + "<|im_start|>{{ m.role }}:{{ m.tool_call_id }}{{ m.content }}"
        + "{% if m.tool_calls %}" + start + "{% for c in m.tool_calls %}{% set f = c.function %}" + call
        + "{% if not loop.last %}" + separator + "{% endif %}{% endfor %}" + end + "{% endif %}<|im_end|>{% endfor %}"
        + "{% if add_generation_prompt %}<|im_start|>assistant:" + reply_opening + "{% endif %}"
    )  # fmt: skip


class Family(NamedTuple):
    """`output` calls `note`, and then `now` if the family can."""

    template: str
    output: str
    calls: int = 2


def _tagged(spell):
    return "".join(spell(key, value if isinstance(value, str) else json.dumps(value)) for key, value in NOTE.items())


_LIST = f'[{{"name": "note", "arguments": {_JSON}}}, {{"name": "now", "arguments": {{}}}}]'
_PYTHON = f"<|tool_call_start|>[note(text={_TEXT!r}, code=\"007\", lines=3, tags=['a']), now()]<|tool_call_end|>"
_QWEN = template(
    "<tool_call>\n<function={{ f.name }}>\n" + _EACH + "<parameter={{ k }}>\n" + _RAW + "\n</parameter>\n{% endfor %}"
    "</function>\n</tool_call>",
    separator="{{ '\\n' }}",
    reply_opening="<think>\n\n</think>\n\n",
)
_QWEN_NOTE = "<function=note>\n" + _tagged("<parameter={}>\n{}\n</parameter>\n".format) + "</function>\n</tool_call>"
_HARMONY = template(" to=functions.{{ f.name }}<|channel|>commentary json<|message|>{{ f.arguments | tojson }}")
_PLAIN = (
    "{% for m in messages %}" + _STRICT + "<|im_start|>{{ m.role }}:{{ m.content | trim }}<|im_end|>{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant:{% endif %}"
)
FAMILIES = {
    "prompted": Family(_PLAIN, f"<tool_call>{_LIST}</tool_call>"),
    "hermes": Family(
        template("<tool_call>\n" + _CALL_JSON + "\n</tool_call>"),
        f'<tool_call>\n{{"name": "note", "arguments": {_JSON}}}\n</tool_call>'
        '<tool_call>{"name":"now","arguments":{ }}</tool_call>',
    ),
    "llama": Family(
        template(_CALL_JSON.replace('"arguments"', '"parameters"') + "{% break %}"),
        f'{{"name": "note", "parameters": {_JSON}}}',
        1,
    ),
    "mistral": Family(
        template("[TOOL_CALLS]{{ f.name }}[CALL_ID]{{ c.id }}[ARGS]{{ f.arguments | tojson }}", rule=_STRICT),
        f"[TOOL_CALLS]note[CALL_ID]modelid01[ARGS]{_JSON}[TOOL_CALLS]now[CALL_ID]modelid02[ARGS]{{}}",
    ),
    "counting": Family(
        template("<go>{{ f.name }}:{{ loop.index0 }}{{ f.arguments | tojson }}", "<do>", "", "</do>", lists=False),
        f"<do><go>note:4{_JSON}<go>now:5{{}}</do>",
    ),
    "qwen": Family(_QWEN, f"<tool_call>\n{_QWEN_NOTE}\n<tool_call>\n<function=now>\n</function>\n</tool_call>"),
    "qwen without its opener": Family(_QWEN, _QWEN_NOTE, 1),
    "glm": Family(
        template("<tool_call>{{ f.name }}" + _EACH + "<key>{{ k }}</key><v>" + _RAW + "</v>{% endfor %}</tool_call>"),
        f"<tool_call>note{_tagged('<key>{}</key><v>{}</v>'.format)}</tool_call><tool_call>now</tool_call>",
    ),
    "typed tags": Family(
        template(
            '<invoke name="{{ f.name }}">' + _EACH + '<p name="{{ k }}" string="{{ (v is string) | tojson }}">'
            + _RAW + "</p>{% endfor %}</invoke>", "<calls>", "", "</calls>",
        ),
        '<calls><invoke name="note">'
        + _tagged(lambda key, text: f'<p name="{key}" string="{json.dumps(key in ("text", "code"))}">{text}</p>')
        + '</invoke><invoke name="now"></invoke></calls>',
    ),
    "gemma": Family(
        template("<|tool_call>call:{{ f.name }}{ " + _EACH + '{{ k }}:<|"|>{{ v }}<|"|>,{% endfor %}}<tool_call|>'),
        f'<|tool_call>call:note{{code:<|"|>007<|"|>,lines:3,tags:[<|"|>a<|"|>],text:<|"|>{_TEXT}<|"|>}}<tool_call|>'
        "<|tool_call>call:now{}<tool_call|>",
    ),
    "lfm": Family(
        template(
            "{{ f.name }}(" + _EACH + "{{ k }}={{ v | tojson }},{% endfor %})",
            "<|tool_call_start|>[", ", ", "]<|tool_call_end|>",
        ),
        _PYTHON,
    ),
    "lfm without replay": Family("{% if tools %}List of tools: {{ tools | tojson }}{% endif %}" + _PLAIN, _PYTHON),
    "described, without replay": Family(
        "{% if tools %}{{ tools | tojson }} Call one like this: "
        '<tool_call>\n{"name": <its name>, "arguments": <an object>}\n</tool_call>{% endif %}' + _PLAIN,
        f'<tool_call>\n{{"name": "note", "arguments": {_JSON}}}\n</tool_call>\n'
        '<tool_call>\n{"name": "now", "arguments": {}}\n</tool_call>',
    ),
    "harmony": Family(_HARMONY, f"<|channel|>commentary to=functions.note <|constrain|>json<|message|>{_JSON}", 1),
    "harmony, recipient first": Family(_HARMONY, f" to=functions.note<|channel|>analysis<|message|>{_JSON}", 1),
}  # fmt: skip


def expected_calls(family):
    return [("note", NOTE), ("now", {})][: family.calls]
