import json

import pytest

from tests.support.server import Loopback
from tuffy_tui.core.messages import ToolSpec
from tuffy_tui.core.tool_table import SPECS
from tuffy_tui.tools.arguments import checked
from tuffy_tui.tools.base import ToolError


def spec(properties, **more):
    return ToolSpec("tool", "", json.dumps({"type": "object", "properties": properties, **more}))


def refusal(tool, **arguments):
    with pytest.raises(ToolError) as caught:
        checked(tool, arguments)
    assert caught.value.kind == "invalid_arguments"
    return str(caught.value)


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({"path": "a", "start_line": "3"}, {"path": "a", "start_line": 3}),
        ({"path": "a", "start_line": 3.0}, {"path": "a", "start_line": 3}),
        ({"path": "a", "start_line": None}, {"path": "a"}),
        ({"path": "a", "start_line": ""}, {"path": "a"}),
        ({"path": "a", "limit": None}, {"path": "a"}),
        ({"path": 2024}, {"path": "2024"}),
        ({"path": "3"}, {"path": "3"}),
    ],
)
def test_harmless_slips_are_mended_in_a_copy(given, meant):
    before = repr(given)
    assert repr(checked(SPECS["read_file"], given)) == repr(meant)
    assert repr(given) == before


def test_a_refusal_names_each_problem_and_the_signature():
    assert refusal(SPECS["read_file"], file="a", start_line="top") == (
        "There is no parameter 'file'. start_line must be of type integer, not \"top\". 'path' is missing."
        " Call it again as read_file(path: string, start_line?: integer)."
    )
    assert "system_stats()" in refusal(SPECS["system_stats"], verbose=True)
    assert "'content' is missing" in refusal(SPECS["write_file"], path="a", content=None)
    assert len(refusal(SPECS["write_file"], path="a", content=["line"] * 9000)) < 250


@pytest.mark.parametrize("value", ["3.5", "true", True, "NaN", [3]])
def test_what_is_no_integer_is_not_guessed_at(value):
    assert "must be of type integer" in refusal(SPECS["read_file"], path="a", start_line=value)


def test_nested_schemas_are_checked_and_mended():
    item = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}, "on": {"type": "boolean"}}}
    optional = {"anyOf": [{"type": "array", "items": {"$ref": "#/$defs/item"}}, {"type": "null"}]}
    tool = spec({"items": optional, "mode": {"enum": ["fast", "slow"]}}, **{"$defs": {"item": item}})
    assert checked(tool, {"items": '[{"n": "2", "on": "True"}]', "mode": None}) == {"items": [{"n": 2, "on": True}]}
    assert checked(tool, {"items": None}) == {"items": None}
    assert "items.0.n: 0 is less than the minimum" in refusal(tool, items=[{"n": 0}])
    assert 'tool(items?: array|null, mode?: "fast"|"slow")' in refusal(tool, mode="quick")


def test_an_open_schema_keeps_unknown_parameters():
    assert checked(spec({}, additionalProperties=True), {"any": 1}) == {"any": 1}
    assert checked(ToolSpec("tool", "", '{"type": "object"}'), {"any": 1}) == {"any": 1}
    assert "'any'" in refusal(spec({}, additionalProperties=False), any=1)


@pytest.mark.parametrize(
    "text", ["{", "[1]", '{"type": "thing"}', '{"properties": 3}', '{"$ref": "#"}', '{"$ref": "#/nowhere"}']
)
def test_a_broken_schema_lets_the_call_through(text):
    assert checked(ToolSpec("tool", "", text), {"a": "1"}) == {"a": "1"}


def test_a_pattern_is_left_to_the_server():
    arguments = {"a": "a" * 60 + "!"}
    assert checked(spec({"a": {"type": "string", "pattern": "^(a+)+$"}}), arguments) == arguments


def test_a_remote_reference_is_never_fetched():
    class Schemas(Loopback):
        asked = 0

        def handle(self, request):
            self.asked += 1
            self.respond(request, 200, b'{"type": "integer"}')

    with Schemas() as server:
        assert checked(spec({"a": {"$ref": f"{server.root}/a.json"}}), {"a": "text"}) == {"a": "text"}
    assert server.asked == 0
