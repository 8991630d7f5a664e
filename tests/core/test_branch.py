import random

from tuffy_tui.context.branch import Branch, newest_first, places_of
from tuffy_tui.core.entries import Entry, Goal, Prompt, Reply, Think


def test_an_indexed_branch_finds_what_a_plain_list_does_however_it_grows():
    rng, branches = random.Random(0), [Branch()]
    kinds = (Prompt, Reply, Goal, Think)
    for step in range(300):
        branch, body = rng.choice(branches), rng.choice(kinds)(str(step))
        branch.append(Entry(body)) if step % 5 else branches.append(branch.plus(body))
        wanted = rng.sample(kinds, rng.randint(1, 3))
        assert list(newest_first(branch, *wanted)) == list(newest_first(list(branch), *wanted))
    ids = [entry.id for entry in branches[0]]
    assert places_of(branches[0], ["", "gone", ids[1], ids[-1]]) == {ids[1]: 1, ids[-1]: len(ids) - 1}
