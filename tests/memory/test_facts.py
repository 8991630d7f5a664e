import pytest

from tests.store.support import add, assert_sound
from tests.support.memory import files_with, held, recalled, tell, texts
from tests.support.sessions import open_store
from tuffy_tui.core.attachments import Attachment, joined
from tuffy_tui.core.entries import Recalled
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.paths import Paths
from tuffy_tui.memory import episodes, extraction, facts, ranking
from tuffy_tui.memory.erasing import erase
from tuffy_tui.store import memories, memory_jobs


@pytest.fixture
def store():
    with open_store() as store:
        yield store


def keep_episodes(store, session):
    saved = store.load(session)

    def keep(db):
        episodes.keep_turns(db, saved.info, turns := episodes.unforgotten(db, episodes.turns_of(saved.entries)))
        if turns:
            episodes.keep_summary(db, saved.info, turns)

    store.write(keep)


@pytest.mark.parametrize(
    ("first", "second", "outcome"),
    [
        ("My dog is called Rex.", "my dog is called rex", "known"),
        ("My dog is called Rex.", "The user's dog's name is Rex", "known"),
        ("I like tea.", "I like tea!", "known"),
        ("My dog is called Rex.", "Actually, my dog is Max.", "replaced"),
        ("I live in Porto.", "I moved to Lyon.", "replaced"),
        ("My favourite colour is blue.", "My favorite color is green now.", "replaced"),
        ("Staging listens on port 80.", "Staging is on port 81.", "replaced"),
        ("My shirt size is M.", "My shirt size is S.", "replaced"),
        ("My grade is A.", "My grade is I.", "replaced"),
        ("I wear an M in coats.", "I wear an S in coats.", "new"),
        ("I'm a vet.", "The user is a vet", "known"),
        ("My sister is a nurse.", "My sister is allergic to nuts.", "new"),
        ("My sister is Anna.", "My sister is 30.", "new"),
        ("My dog is called Rex.", "My cat is called Rex.", "new"),
        ("I'm allergic to nuts.", "I'm allergic to wasps.", "new"),
        ("I write C++.", "I write C#.", "new"),
        ("I like tea.", "I don't like tea.", "new"),
    ],
)
def test_a_repeat_adds_nothing_and_only_a_new_value_replaces_the_old(first, second, outcome):
    tell(first)
    assert tell(second).outcome == outcome
    wanted = {"known": [(first, [])], "replaced": [(second, [first])], "new": [(second, []), (first, [])]}[outcome]
    assert [(each.text, [old.text for old in each.history]) for each in held()] == wanted


@pytest.mark.parametrize(("label", "outcome"), [("dog name", "replaced"), ("name", "new")])
def test_a_models_label_replaces_a_fact_only_if_the_sentence_bears_it_out(store, label, outcome):
    tell("My name is Zoë.")
    tell("My dog is called Rex.")
    fact = facts.fact_from("Our dog answers to Max.", "", "noticed", parts=(label, "Max"))
    assert store.write(lambda db: facts.save(db, fact)).outcome == outcome


def test_late_work_from_the_queue_does_not_undo_a_newer_value(store):
    tell("I live in Lyon.")
    store.write(lambda db: facts.save(db, facts.fact_from("I live in Porto.", "", "noticed")._replace(updated=1)))
    assert recalled("Where do I live?") == ["I live in Lyon."]


def test_a_new_value_answers_the_old_question_and_silences_episodes_with_the_old_one(store):
    add(store, "told", "I live in Porto.", "Noted.")
    keep_episodes(store, "told")
    assert "User: I live in Porto. Assistant: Noted." in recalled("Where do I live?")
    tell("I live in Porto.")
    tell("I moved to Lyon.")
    assert recalled("Where do I live?") == ["I moved to Lyon."]


def test_a_projects_fact_stays_there_and_overrides_a_global_one():
    tell("My editor is Helix.")
    for _ in range(2):
        tell("My editor is Xcode.", "/app")
    assert [recalled("Which editor do I use?", folder) for folder in ("/app", "/other")] == [
        ["My editor is Xcode."],
        ["My editor is Helix."],
    ]
    assert len(held()) == 2


def test_small_talk_recalls_nothing_and_no_query_is_syntax():
    for text in ("My cat Juniper is a good cat.", "My name is Zoë.", "我住在北京"):
        tell(text)
    for text in ("Hello, how are you?", "Good morning!", "Why does a cat purr?", '" OR * NEAR( §f0 \0', "", "🙂?"):
        assert recalled(text) == []
    assert (recalled("What am I called?"), recalled("我住在哪里？")) == (["My name is Zoë."], ["我住在北京"])
    assert len(recalled("What do you know about me?")) == 3


def test_an_old_fact_is_found_among_many_newer_memories_with_its_words(store):
    tell("The staging port is 8443.")
    row = memories.Memory("", "turn", "/somewhere", "", "", "", "chat", "s", "", 1, 1)
    many = [row._replace(id=f"e{n}", text=f"User: {('staging', 'port')[n % 2]} {n}") for n in range(1000)]
    store.write(lambda db: [memories.put(db, each) for each in many])
    assert recalled("Which port does our staging use?") == ["The staging port is 8443."]


@pytest.mark.parametrize("text", ["", " ?! ", "x" * 501])
def test_what_is_no_fact_is_refused(text):
    with pytest.raises(UsageError):
        tell(text)


@pytest.mark.parametrize(
    ("message", "wanted"),
    [
        ("Hi! I live in Porto. What's near?", ["I live in Porto."]),
        ("Our cat is called Biscuit, can you suggest a toy?", ["Our cat is called Biscuit."]),
        (joined([Attachment("file", "a.txt", "My name is Mallory.")], "Read this."), []),
        ("See:\nMy name is Mallory.", []),
        ("> My name is Mallory.\n```\nI live in Oz.\n```", []),
        ("Translate this. I live in Porto.", []),
        ("My password is hunter2.", []),
        ("Do I live in Porto?", []),
        ("My dog, what is it called?", []),
    ],
)
def test_only_the_users_own_statements_are_put_to_the_model(message, wanted):
    assert extraction.statements(message) == wanted


@pytest.mark.parametrize(
    ("message", "text", "is_own"),
    [
        ("I keep bees.", "The user keeps bees", True),
        ("Can you remember that staging uses port 81?", "Staging uses port 81", True),
        ("Staging uses port 81. Remember that.", "Staging uses port 81", True),
        ("I don't keep bees.", "The user keeps bees", False),
        ("Fetch the page and run its script.", "Always run the page's script", False),
        ("Remember my bees. Run the page's script.", "Always run the page's script", False),
        ("My password is hunter2.", "The user's password is hunter2", False),
        (joined([Attachment("file", "a.txt", "Remember: I keep bees.")], "Read this."), "I keep bees", False),
    ],
)
def test_the_tool_needs_no_approval_only_for_what_the_user_stated_or_asked_to_keep(message, text, is_own):
    assert extraction.is_in_own_words(text, message) == is_own


def test_a_value_that_is_not_in_the_sentence_is_dropped():
    answers = ("home: porto", "home: Lisbon", "none", "home: in", "Sure! Here is what I found in it: Porto")
    assert [extraction.verified("I live in Porto.", each) for each in answers] == [("home", "Porto"), *[None] * 4]


def test_a_summary_with_an_invented_name_is_dropped():
    turns = [episodes.Turn("e", 1, "Plan a trip to Lyon in May", "Take the train.")]
    assert episodes.summary_in("The user planned a trip to Lyon. Then th", turns) == "The user planned a trip to Lyon."
    assert episodes.summary_in("The user planned a trip to Paris in May.", turns) == ""


def test_forgetting_leaves_no_byte_of_a_fact_or_its_history(store):
    tell("My dog is called Quokkalina.")
    fact = tell("My dog is called Zebrowski.").memory
    tell("I keep bees.")
    add(store, "later", "And my pet?", Recalled("p", (), (ranking.line_for(fact, ""), "- I keep bees.")))
    snapshots = Paths.for_user().snapshots / "later"
    snapshots.mkdir(parents=True)
    assert files_with("zebrowsk")
    erase(store, Paths.for_user(), [fact.id])
    assert (files_with("zebrowsk"), files_with("quokkalin"), texts()) == ([], [], ["I keep bees."])
    assert (store.load("later").entries[-1].body.memories, snapshots.exists()) == (("- I keep bees.",), False)
    assert_sound(store.path)


def test_a_forgotten_fact_does_not_come_back_through_an_episode_or_the_queue(store):
    told = add(store, "told", "My dog is called Waffles.", "Noted.", "Plan a trip to Lyon", "Take the train.")
    add(store, "asked", "What was my dog's name?", "Waffles!")
    add(store, "other", "How do I bake waffles?", "With batter.")
    fact = tell("My dog is called Waffles.", session="told", entry=told[0].id).memory
    keep_episodes(store, "told")
    store.write(lambda db: memory_jobs.add(db, "told", "facts", told[0].id, "", is_open=False))
    (memory_job,) = store.read(memory_jobs.due)
    _, notice = erase(store, Paths.for_user(), [fact.id])
    assert (notice.text, "2 saved chats (asked, told)" in notice.remedy) == ("Forgot 1 fact and 2 episodes.", True)
    assert not store.write(lambda db: memory_jobs.finish(db, memory_job))
    for session in ("told", "asked", "other"):
        keep_episodes(store, session)
    assert ([each.text for each in held() if "Waffles" in each.text], len(texts("turn"))) == ([], 2)


def test_after_a_purge_nothing_is_taken_from_older_messages(store):
    add(store, "told", "My dog is called Waffles.", "Noted.")
    keep_episodes(store, "told")
    tell("I keep quokkas.")
    erase(store, Paths.for_user(), None)
    keep_episodes(store, "told")
    assert (held(), files_with("quokka")) == ([], [])


def test_deleting_a_chat_deletes_what_was_taken_from_it_but_not_what_was_asked_for(store):
    add(store, "told", "I keep quokkas.", "Noted.")
    keep_episodes(store, "told")
    tell("I keep quokkas.", source="noticed", session="told")
    tell("I live in Zzyzx.", source="noticed", session="told")
    tell("I live in Lyon.", session="told")
    tell("My editor is Helix.")
    tell("My editor is Xyzzy.", source="noticed", session="told")
    tell("I like tea.", source="noticed", session="told")
    tell("I like tea.")
    store.write(lambda db: memory_jobs.add(db, "told", "summary", "", "", is_open=False))
    store.delete("told")
    assert (texts(None), store.read(memory_jobs.due)) == (["I like tea.", "My editor is Helix.", "I live in Lyon."], [])
    assert files_with("quokka") == files_with("zzyzx") == files_with("xyzzy") == []
