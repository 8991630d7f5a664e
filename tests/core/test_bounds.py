import json

import pytest

from tuffy_tui.core.bounds import MOST_LEVELS, nests_too_deeply


@pytest.mark.parametrize(("opening", "closing"), [("[0, ", "]"), ('{"a": [], "b": ', "}")])
def test_nesting_is_allowed_up_to_the_limit(opening, closing):
    values = [json.loads(opening * levels + "[]" + closing * levels) for levels in (MOST_LEVELS - 1, MOST_LEVELS)]
    assert [*map(nests_too_deeply, values)] == [False, True]
