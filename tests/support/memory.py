"""Short ways to put things into memory, and to see what it holds."""

from tests.support.sessions import open_store
from tuffy_tui.core.paths import Paths
from tuffy_tui.memory import facts, ranking
from tuffy_tui.store import memories, memory_jobs
from tuffy_tui.text.terms import terms_in


def tell(text, folder="", source="user", session="", entry=""):
    with open_store() as store:
        return store.write(lambda db: facts.save(db, facts.fact_from(text, folder, source, session, entry)))


def held(kind=None):
    with open_store() as store:
        return [each for each in store.read(memories.listed) if kind in (None, each.kind)]


def texts(kind="fact"):
    return [each.text for each in held(kind)]


def queued():
    with open_store() as store:
        return [memory_job.job for memory_job in store.read(memory_jobs.due)]


def recalled(query, folder="/somewhere"):
    def find(db):
        scopes = ranking.scopes_for(query, folder, is_asked=False)
        return ranking.ranked(db, ranking.new_retriever().search(db, terms_in(query), None, scopes), query, folder)

    with open_store() as store:
        found = store.read(find)
    return [each.text for each in ranking.above_threshold(found, query, ranking.THRESHOLDS[None], is_asked=False)]


def files_with(word):
    files = (each for each in Paths.for_user().config.rglob("*") if each.is_file() and not each.is_symlink())
    return [each.name for each in files if word.lower().encode() in each.read_bytes().lower()]
