import json
from itertools import repeat

import pytest

from tests.support.services import Answer
from tests.support.spoiling import allocating_under
from tests.support.streams import flowing, wire_of
from tuffy_tui.core.bounds import MOST_LEVELS
from tuffy_tui.core.errors import ProviderError
from tuffy_tui.providers.remote.frames import event_data, json_lines


@pytest.mark.parametrize(
    ("frames", "start", "end"), [(event_data, b"data: ", b"\n"), (event_data, b"", b"\n"), (json_lines, b"", b"")]
)
async def test_an_event_without_end_is_refused_in_bounded_memory(frames, start, end):
    with allocating_under(25_000_000), pytest.raises(ProviderError, match="over 16 MB"):
        await anext(frames(flowing(repeat(start + b"x" * 60_000 + end))))


async def test_lines_of_json_may_start_with_a_byte_order_mark():
    assert json.loads(await anext(json_lines(flowing([b"\xef\xbb", b"\xbf{}\n"])))) == {}


async def test_an_event_may_nest_as_deep_as_the_limit_and_no_deeper():
    async with wire_of("ollama") as wire:
        rest = wire.framed(wire.events(Answer("Fine.")))
        deepest, too_deep = (
            b'{"a":' * levels + b"0" + b"}" * levels + b"\n" for levels in (MOST_LEVELS, MOST_LEVELS + 1)
        )
        assert (await wire.read([deepest, rest])).text == "Fine."
        with pytest.raises(ProviderError, match="100 levels"):
            await wire.read([too_deep, rest])
