import json
import subprocess
import sys

import pytest

from tuffy_tui.core.bounds import MOST_LEVELS, nests_too_deeply


@pytest.mark.parametrize(("opening", "closing"), [("[0, ", "]"), ('{"a": [], "b": ', "}")])
def test_nesting_is_allowed_up_to_the_limit(opening, closing):
    values = [json.loads(opening * levels + "[]" + closing * levels) for levels in (MOST_LEVELS - 1, MOST_LEVELS)]
    assert [*map(nests_too_deeply, values)] == [False, True]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux is known to keep to the limit.")
def test_a_decoding_process_gets_no_more_memory_than_its_bound():
    program = "from tuffy_tui.core.bounds import *; bound_own_memory(); bytes(MOST_MEMORY_TO_DECODE)"
    assert b"MemoryError" in subprocess.run([sys.executable, "-c", program], capture_output=True, check=False).stderr
