"""`tuffy docs add`, `list`, `search`, `update` and `remove`."""

import asyncio
from argparse import Namespace
from collections.abc import Awaitable, Callable, Sequence

from tuffy_tui.app.documents import opened_library
from tuffy_tui.cli.console import ProgressLine, current_folder, tell, write, write_json, write_table
from tuffy_tui.cli.records import Record
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.paths import Paths, abbreviated, expanded
from tuffy_tui.documents.describing import skipped_line, status_line
from tuffy_tui.documents.index import Summary
from tuffy_tui.documents.library import Library
from tuffy_tui.documents.sets import DocumentSet
from tuffy_tui.text.formatting import encodable, one_line, printable


def _with_library(work: Callable[[Namespace, Library], Awaitable[None]]) -> Callable[[Namespace, Paths], None]:
    async def run(arguments: Namespace) -> None:
        async with opened_library(current_folder()) as library:
            await work(arguments, library)

    return lambda arguments, _: asyncio.run(run(arguments))


@_with_library
async def add(arguments: Namespace, library: Library) -> None:
    added = library.registry.add_collection(current_folder() / expanded(arguments.folder), arguments.name)
    await _index(arguments, library, [added], rebuild=False)
    tell(f"Every chat now searches it, and @{added.name} attaches it.")


@_with_library
async def update(arguments: Namespace, library: Library) -> None:
    await _index(arguments, library, _named(library, arguments.names), rebuild=arguments.rebuild)


@_with_library
async def show(arguments: Namespace, library: Library) -> None:
    summaries = {each: await library.summary(each) for each in library.registry.refresh()}
    if arguments.json:
        write_json([_record(*each) for each in summaries.items()])
    elif summaries:
        write_table([(it.name, one_line(abbreviated(it.root)), status_line(own)) for it, own in summaries.items()])
        for line in filter(None, (skipped_line(*each) for each in summaries.items())):
            tell(line)
    else:
        tell("There is no collection yet. Add one with: tuffy docs add FOLDER")


@_with_library
async def search(arguments: Namespace, library: Library) -> None:
    sets = _named(library, arguments.names)
    with ProgressLine() as progress:
        for each in sets:
            await library.update(each, progress.show)
    hits = await library.search(sets, encodable(" ".join(arguments.words)), arguments.limit)
    hits = [hit for hit in hits if hit.is_worth_listing]
    if arguments.json:
        write_json(
            [
                {"collection": hit.documents.name, "file": hit.file, "place": hit.row.place}
                | {"path": encodable(str(hit.documents.path_of(hit.row.file))), "score": round(hit.match.score, 3)}
                | {"text": hit.row.text.strip()}
                for hit in hits
            ]
        )
    elif hits:
        write("\n".join(f"{hit.passage.label}\n  {printable(one_line(hit.row.text, 400))}\n" for hit in hits))
    else:
        tell("No passage matches.")
    for each in sets:
        if line := skipped_line(each, await library.summary(each)):
            tell(line)


@_with_library
async def remove(arguments: Namespace, library: Library) -> None:
    for each in _named(library, arguments.names):
        await library.remove(each)
        tell(f"Removed {each.name} and its index. The files in {abbreviated(each.root)} are untouched.")


def _named(library: Library, names: Sequence[str]) -> list[DocumentSet]:
    if sets := [library.registry.require(name) for name in names] or library.registry.refresh():
        return sets
    raise UsageError("There is no collection yet.", "Add one with: tuffy docs add FOLDER")


async def _index(arguments: Namespace, library: Library, sets: Sequence[DocumentSet], *, rebuild: bool) -> None:
    with ProgressLine() as progress:
        for each in sets:
            await library.update(each, progress.emit, rebuild=rebuild)
            summary = await library.summary(each)
            if not summary.is_missing:
                tell(f"{each.name} can be searched by words: {status_line(summary._replace(without_vectors=0))}.")
            if line := skipped_line(each, summary):
                tell(line)
        for each in () if arguments.words_only else sets:
            await library.fetch_model(each, progress.emit)
            if (await library.summary(each)).without_vectors > 500:
                tell("Adding vectors, to search by meaning too. Ctrl+C loses nothing: the app goes on in its pauses.")
            await library.embed(each, progress.emit)
    if arguments.json:
        write_json([_record(each, await library.summary(each)) for each in sets])


def _record(documents: DocumentSet, summary: Summary) -> Record:
    return {
        "name": documents.name,
        "folder": encodable(documents.root),
        "files": summary.files,
        "passages": summary.passages,
        "without_vectors": summary.without_vectors,
        "is_complete": not summary.is_partial,
        "skipped": [{"file": encodable(name), "reason": reason} for name, reason in summary.skipped],
    }
