import random

from tuffy_tui.context.branch import Branch, newest_first, places_of
from tuffy_tui.core.entries import Entry, Goal, Prompt, Think


def test_a_branch_and_its_copies_answer_as_plain_lists_do_however_each_grows():
    dice, branches, ids = random.Random(0), [Branch()], []
    for _ in range(400):
        branch, body = dice.choice(branches), dice.choice([Prompt("Hi"), Think("on"), Goal("Done")])
        if dice.random() < 0.1:
            branches.append(branch := branch.plus(body))
        else:
            branch.append(Entry(body))
        ids.append(branch[-1].id)
        branch, kinds = dice.choice(branches), dice.sample([Prompt, Think, Goal], 2)
        assert list(newest_first(branch, *kinds)) == list(newest_first(list(branch), *kinds))
        assert places_of(branch, ids) == {entry.id: place for place, entry in enumerate(branch)}
