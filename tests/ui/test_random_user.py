"""A short run of the random user. `benchmarks/endurance.py` makes the long ones."""

import pytest

from tests.support.random_user.launching import let_loose


@pytest.mark.timeout(600)  # It notices a hang by itself, and says where.
def test_a_random_user_meets_no_crash_hang_loss_or_leftover(tmp_path_factory):
    counts, faults = let_loose(1, 160, tmp_path_factory.mktemp("random"), is_steady=True)
    assert not faults, faults
    assert counts["actions"] == 160
    assert counts["messages"] > 0
