"""Whatever a server sends, and however it is cut up, it gives a reply or an error that explains itself."""

import json
import random
import re

import pytest

from tests.support.services import SERVICES, Answer
from tests.support.spoiling import cut_up, hard_text, spoiled, with_odd_values
from tests.support.streams import flowing, wire_of
from tuffy_tui import TuffyError
from tuffy_tui.providers.remote.frames import event_data, json_lines

QUICK = ("openrouter", "openai-responses", "anthropic", "gemini", "ollama")


@pytest.fixture(params=[pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in SERVICES])
async def wire(request):
    async with wire_of(request.param) as wire:
        wire.shows_reasoning = request.param != "openai-chat"
        yield wire


def any_answer(chance):
    calls = [("weather", {"city": hard_text(chance, 4)}) for _ in range(chance.randrange(3))]
    return Answer(hard_text(chance), hard_text(chance), calls)


async def outcome(wire, chunks):
    try:
        read = await wire.read(chunks)
    except TuffyError as error:
        return error
    json.dumps([*read.gist, [call.arguments for call in read.finish.calls]], ensure_ascii=False).encode()
    return read


async def test_framing_gives_back_what_was_framed_with_any_line_ending():
    chance = random.Random(9)
    for _ in range(200):
        ending, texts = chance.choice(["\n", "\r\n", "\r"]), [hard_text(chance).replace("\r", "") for _ in range(4)]
        lines = []
        for text in texts:
            lines += chance.sample([": ping", "event: x", "id: 7", "retry: 1"], chance.randrange(3))
            lines += [*(f"data: {line}" for line in text.split("\n")), *[""] * chance.randint(1, 2)]
        stream = ending.join(lines).encode(chance.choice(["utf-8", "utf-8-sig"]))
        assert [data async for data in event_data(flowing(cut_up(stream, chance)))] == texts
        stream = (ending * chance.randint(1, 2)).join(json.dumps(text, ensure_ascii=False) for text in texts).encode()
        assert [json.loads(line) async for line in json_lines(flowing(cut_up(stream, chance)))] == texts


async def test_a_reply_is_read_whole_or_refused_however_it_is_cut_or_damaged(wire):
    chance = random.Random(9)
    for _ in range(4):
        events = wire.events(answer := any_answer(chance))
        stream, whole = wire.framed(events), (answer.reasoning * wire.shows_reasoning, answer.text, answer.calls)
        assert (await wire.read(cut_up(re.sub(b"\n", chance.choice([b"\n", b"\r\n"]), stream), chance))).gist == whole
        for size in chance.sample(range(len(stream)), 8):
            cut = await outcome(wire, [stream[:size]])
            assert cut.remedy if isinstance(cut, TuffyError) else cut.gist == whole
        objects = [event for event in events if isinstance(event, dict)]
        for _ in range(12):
            odd, order = with_odd_values(objects, chance, 4), chance.choices(events, k=len(events))
            for damaged in (spoiled(stream, chance), wire.framed(odd), wire.framed(order)):
                read = await outcome(wire, [damaged])
                assert read.remedy if isinstance(read, TuffyError) else read.finish.stop
