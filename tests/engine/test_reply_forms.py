"""Replies that have to be JSON or a call, or to end at a stop sequence, on tiny models."""

import json
import random
import re
from dataclasses import replace
from decimal import Decimal

import jsonschema
import pytest

from tests.engine.families import DATE, FAMILIES, TOOLS, expected_calls
from tests.support.models import CHATML, REWRITING, generate
from tuffy_tui.core.json_schemas import checked_schema, why_not_valid
from tuffy_tui.core.messages import Message, Request, Sampling, ToolCall, ToolSpec
from tuffy_tui.engine.child import native
from tuffy_tui.engine.child.constraint import Constraint
from tuffy_tui.engine.child.model import Model
from tuffy_tui.engine.json_answers.grammar import grammars_for
from tuffy_tui.engine.options import LoadOptions

SWITCH = {"type": "object", "properties": {"mode": {"enum": ["on", "off"]}}, "required": ["mode"]}
SWITCHES = tuple(ToolSpec(name, "", json.dumps(SWITCH)) for name in ("lamp", "fan"))


def reply(model, output=None, *, message="Go.", seed=0, max_tokens=600, **demands):
    """The answer, the reasoning, the calls and the result, of a model that wants to write `output`, or else noise."""
    sampling = Sampling(0 if output is not None else 1.0, seed=seed, max_tokens=max_tokens)
    parts = re.split(f"({'|'.join(map(re.escape, model.vocabulary.spellings))})", output or "")
    script = None if output is None else [token for part in parts for token in model.vocabulary.continuation(part)]
    done, reports = generate(model, Request((Message("user", message),), DATE, sampling, **demands), script)
    text, thought = ("".join(it["text"] for it in reports if it.get("reasoning") is kind) for kind in (False, True))
    return text, thought, [(call["name"], ToolCall(**call).parsed) for call in done.get("calls", ())], done


@pytest.fixture(scope="module")
def plain(tiny):
    native.start()
    return Model(LoadOptions(str(tiny), 1024, 1))


@pytest.fixture
def fits(plain):
    def fits(schema, text):
        constraint = Constraint.of(next(grammars_for(checked_schema(schema))), plain.vocabulary)
        try:
            return constraint.accept(plain.vocabulary.continuation(text)) and constraint.allows(plain.vocabulary.eos)
        finally:
            constraint.free()

    return fits


def test_an_answer_ends_at_a_stop_and_no_later_token_is_written(plain):
    text, _, _, done = reply(plain, "One. END two.", stop=("ENT", "END"), max_tokens=8)
    assert (text, done["stop"], done["tokens"]) == ("One. ", "end", 8)
    assert reply(plain, "Up to the EN", stop=("END",))[0] == "Up to the EN"


def test_a_stop_applies_neither_to_reasoning_nor_to_a_call(load):
    family = FAMILIES["hermes"]
    model, output = load(family.template), f"<think>Say so.</think>Fine.{family.output}"
    assert reply(model, output, tools=TOOLS, stop=("Say",))[:3] == ("Fine.", "Say so.", expected_calls(family))


@pytest.mark.parametrize("name", FAMILIES)
def test_a_call_is_made_when_it_is_demanded_and_only_as_allowed(load, name):
    model, family = load(FAMILIES[name].template), FAMILIES[name]
    for output in ("I would rather talk.", ""):
        text, _, calls, done = reply(
            model, output, tools=SWITCHES, must_call=True, calls_once=True, callable_tools=("fan",)
        )
        assert (text, [name for name, _ in calls], bool(done["native"])) == ("", ["fan"], True)
        jsonschema.validate(calls[0][1], SWITCH)
    assert reply(model, family.output, tools=TOOLS, must_call=True)[2] == expected_calls(family)
    assert reply(model, family.output, tools=TOOLS, calls_once=True)[2] == expected_calls(family)[:1]
    assert "note" not in dict(reply(model, family.output, tools=TOOLS, callable_tools=("now",))[2])


@pytest.mark.parametrize(("template", "opening"), [(CHATML, "<think>"), (REWRITING, "")])
def test_the_model_reasons_before_a_demanded_form(load, template, opening):
    model, thinking = load(template), f"{opening}Off is best.</think>\n\n"
    wanted = '{"mode": "off"}'
    assert reply(model, f"{thinking}{wanted} Done.", schema=json.dumps(SWITCH))[:2] == (wanted, "Off is best.")
    text, thought, calls, _ = reply(model, f"{thinking}Well,", tools=SWITCHES, must_call=True, calls_once=True)
    assert (text, thought, len(calls)) == ("", "Off is best.", 1)


@pytest.mark.parametrize("name", ["hermes", "prompted"])
def test_a_call_that_is_ruled_out_leaves_the_json_its_first_token(load, name):
    family = FAMILIES[name]
    demands = {"tools": TOOLS, "may_call": False, "schema": '{"enum": [[1]]}'}
    assert reply(load(family.template), family.output, **demands)[0] == "[1]"


@pytest.mark.parametrize("name", ["llama", "hermes", "prompted"])
def test_with_tools_and_a_schema_the_reply_is_a_call_or_the_json(load, name):
    family = FAMILIES[name]
    model, schema = load(family.template), json.dumps({"properties": {"name": {"type": "string"}}})
    assert reply(model, family.output, tools=TOOLS, schema=schema)[:3] == ("", "", expected_calls(family))
    assert reply(model, '{"name": "Bob"}', tools=TOOLS, schema=schema)[:3] == ('{"name": "Bob"}', "", [])


@pytest.mark.parametrize("name", ["hermes", "prompted", "described, without replay", "llama"])
def test_a_call_without_its_marker_is_a_call_and_other_json_is_not(load, name):
    model, key = load(FAMILIES[name].template), "parameters" if name == "llama" else "arguments"
    bare = json.dumps({"name": "fan", key: {"mode": "on"}})
    text, _, calls, done = reply(model, bare, tools=SWITCHES, takes_bare_calls=True, calls_once=True)
    assert (text, calls, bool(done["native"])) == ("", [("fan", {"mode": "on"})], name == "llama")
    for output in ('{"name": "fanny"}', f"Like {bare}"):
        assert reply(model, output, tools=SWITCHES, takes_bare_calls=True)[:3] == (output, "", [])


@pytest.mark.parametrize("start", ["<tools>", "{'type': 'function'"])
def test_a_reply_that_starts_to_copy_the_list_of_tools_becomes_a_call(load, start):
    described = FAMILIES["described, without replay"].template
    model = load(described.replace("{{ tools | tojson }}", "<tools>{% for t in tools %}{{ t }}{% endfor %}</tools>"))
    copied = start + '{"name": "fan", "arguments": {"mode": "on"}}</tool_call>'
    text, _, calls, done = reply(model, copied, tools=SWITCHES, calls_once=True)
    assert (text, len(calls), done["native"]) == ("", 1, "")
    assert calls[0][0] in ("lamp", "fan")
    assert calls[0][1]["mode"] in ("on", "off")
    for output in (f"Like {start}", start[:-1] + "s"):
        assert reply(model, output, tools=SWITCHES)[:3] == (output, "", [])
    assert reply(model, start, tools=SWITCHES, message="Which tools do you have?")[:3] == (start, "", [])
    assert reply(model, start, tools=SWITCHES, may_call=False)[:3] == (start, "", [])
    assert reply(load(FAMILIES["prompted"].template), start, tools=SWITCHES)[:3] == (start, "", [])


@pytest.mark.parametrize("start", ["Sure!", "```json\n", "<", "\n" * 50, "", '["a'])
def test_nothing_comes_before_the_json(plain, start):
    assert why_not_valid(reply(plain, start, schema=json.dumps(SWITCH))[0], json.dumps(SWITCH)) == ""


def test_a_model_that_wants_prose_is_not_left_to_pad_its_json(plain):
    for seed in range(3):
        answer = reply(plain, seed=seed, schema=json.dumps(SWITCH))[0]
        assert len(re.findall(r"\s", answer)) <= 2


def test_noise_becomes_an_answer_that_matches(plain):
    properties = {
        "score": {"type": "number", "exclusiveMinimum": 0, "maximum": 1},
        "code": {"type": "string", "pattern": r"^[A-Z]{2}-\d+?$"},
        "pair": {"type": "array", "items": {"type": "string", "format": "uuid"}, "minItems": 2, "maxItems": 2},
        **{key: {"type": "boolean"} for key in "abcdefg"},
    }
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    for seed in range(3):
        answer = json.loads(reply(plain, seed=seed, max_tokens=1000, schema=json.dumps(schema))[0])
        jsonschema.validate(answer, schema)
        assert list(answer) == list(properties)


TREE = {"properties": {"kids": {"type": "array", "items": {"$ref": "#"}}}}


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({}, [1, "a", {"b": [None]}], [float("nan")]),
        ({"type": "object"}, [{}, {"a": 1, "b": []}], [[], "a"]),
        (TREE, [{"kids": [{"kids": []}, {}]}], [{"kids": [1]}, {"other": 1}]),
        ({"properties": {key: {} for key in "abc"}, "required": ["b"]}, [{"b": 1}, {"a": 1, "b": 2, "c": 3}], [{}]),
        ({"properties": {"a": {}, "b": {}}}, [{}, {"b": 1}, {"a": 1, "b": 2}], [{"b": 1, "a": 2}]),
        ({"type": "object", "required": ["a"]}, [{"a": 1}, {"a": 1, "b": 2}], [{}]),
        ({"type": "object", "additionalProperties": {"type": "integer"}}, [{"a": 1, "b": 2}], [{"a": "1"}]),
        ({"type": "object", "additionalProperties": False}, [{}], [{"a": 1}]),
        ({"enum": ['"北\\', {"a": [1]}, None]}, ['"北\\', {"a": [1]}, None], ["北", {}]),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, [-3, None], [1.5, "3"]),
        ({"type": "array", "minItems": 2, "maxItems": 3}, [[1, 2], [1, 2, 3]], [[], [1], [1, 2, 3, 4]]),
        ({"type": "array", "maxItems": 0}, [[]], [[1]]),
        ({"type": "array", "maxItems": 10**6}, [[], [1] * 9], [{}]),
        ({"type": "array", "prefixItems": [{"const": 1}, {"const": 2}], "items": False}, [[1, 2]], [[2], [1, 2, 3]]),
        ({"items": [{"const": 1}], "additionalItems": {"const": 2}}, [[1], [1, 2]], [[2], [1, 1]]),
        ({"type": "string", "minLength": 2, "maxLength": 3}, ["é\n", "abc"], ["a", "abcd"]),
        ({"type": "string", "maxLength": 1000}, ["a" * 1000], ["a" * 1001]),
        ({"type": "string", "format": "date-time"}, ["2026-12-31T23:59:00Z"], ["2026-13-01T00:00:00Z", "soon"]),
        ({"type": "string", "format": "email"}, ["a@b.c"], [1]),
        ({"type": "string", "pattern": r'^(?:[^a-y"]|\\|")+\.$'}, ['z北\\"\n.'], ["a.", ".", "z"]),
        ({"type": "string", "pattern": r"^(cat|)s{1,2}$"}, ["cats", "ss"], ["cat", "sss"]),
        ({"type": "string", "pattern": "^https?://"}, ["http://a", "https://"], ["ftp://a"]),
        ({"type": "string", "pattern": "@"}, ["a@b"], ["ab"]),
        ({"type": "string", "pattern": r"^(?!x)\w$"}, ["a", "left to the check"], [1]),
        ({"type": "integer", "minimum": 0}, [0, 10**12], [-1, 1.5]),
        ({"type": "number", "minimum": 1e300}, [1e30], ["1"]),
    ],
)
def test_the_grammar_takes_what_the_schema_does(fits, schema, good, bad):
    taken = [fits(schema, json.dumps(value, ensure_ascii=False)) for value in (*good, *bad)]
    assert taken == [True] * len(good) + [False] * len(bad)


def test_numbers_keep_to_any_bounds(fits):
    chance = random.Random(1)
    for _ in range(25):
        low, high = sorted(chance.sample(range(-2000, 2000), 2))
        kind, scale = chance.choice([("integer", 1), ("number", 100), ("number", 10000)])
        bounds = chance.choice(["minimum", "exclusiveMinimum"]), chance.choice(["maximum", "exclusiveMaximum"])
        schema = {"type": kind, bounds[0]: low / scale, bounds[1]: high / scale}
        for value in (low - 1, low, low + 1, high - 1, high, high + 1, 0, chance.randint(low, high)):
            text = f"{Decimal(value) / scale:f}"
            assert fits(schema, text) is (why_not_valid(text, json.dumps(schema)) == ""), (schema, text)


def test_a_pattern_that_llama_cpp_refuses_is_left_to_the_check(plain):
    schema = json.dumps({"properties": {"a": {"type": "string", "pattern": "^(b*)*$"}}, "required": ["a"]})
    assert reply(plain, '{"a": "bb"}', schema=schema)[0] == '{"a": "bb"}'


def test_a_frequency_penalty_changes_the_reply(plain):
    request = Request((Message("user", "Go."),), DATE, Sampling(0, max_tokens=60))
    variety = []
    for penalty in (None, 2.0):
        generate(plain, replace(request, sampling=replace(request.sampling, frequency_penalty=penalty)))
        variety.append(len(set(plain.cache.tokens[-60:])))
    assert variety[0] < variety[1]


@pytest.mark.parametrize(("named", "reference"), [({"$anchor": "age"}, "#age"), ({"$id": "age"}, "age")])
def test_a_definition_can_be_referred_to_by_its_name(fits, named, reference):
    schema = {"$id": "https://example.com/ages", "type": "array", "items": {"$ref": reference}}
    schema["$defs"] = {"years": named | {"type": "integer"}}
    assert fits(schema, "[7]")
    assert [bool(why_not_valid(answer, checked_schema(schema))) for answer in ("[7]", '["7"]')] == [False, True]
