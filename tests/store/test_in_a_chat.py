"""What the user of a chat sees when the store is in trouble."""

from tests.store.support import add, assert_sound, sql
from tests.support.sessions import events_of, only, open_store, result_of, saved
from tuffy_tui import AgentSession, Notice
from tuffy_tui.core.entries import Prompt
from tuffy_tui.core.paths import Paths
from tuffy_tui.store.schema import FORMAT_VERSION


async def test_damage_that_is_met_in_the_middle_of_a_chat_is_told_once_and_the_chat_is_whole(server):
    async with await AgentSession.open() as session:
        await result_of(session, "One")
        sql("DROP TABLE words_1")
        events = [*await events_of(session, "Two"), *await events_of(session, "Three")]
    (notice,) = only(Notice, events)
    assert ("was damaged" in notice.text, ".damaged-" in notice.remedy) == (True, True)
    assert [prompt.text for prompt in only(Prompt, saved())] == ["One", "Two", "Three"]
    assert_sound(Paths.for_user().store)


async def test_beside_a_newer_store_the_chat_goes_on_and_says_that_it_is_not_saved(server):
    with open_store() as store:
        add(store, "a", "Hi")
    sql(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    before = store.path.read_bytes()
    async with await AgentSession.open() as session:
        events = await events_of(session, "One")
    (notice,) = only(Notice, events)
    assert ("newer Tuffy" in notice.text, events[-1].outcome) == (True, "completed")
    assert store.path.read_bytes() == before
