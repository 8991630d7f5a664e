"""What can be done to a saved chat, from the browser or by a command. Each runs in a worker, and may ask the user."""

import asyncio
import os
import shlex
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from tuffy_tui.core.entries import SessionInfo
from tuffy_tui.core.errors import StoreError, UsageError
from tuffy_tui.core.paths import abbreviated
from tuffy_tui.store.deleting import delete_session
from tuffy_tui.store.store import SavedSession, Store
from tuffy_tui.text.formatting import counted, one_line
from tuffy_tui.ui.browsing.line_dialog import ask_line
from tuffy_tui.ui.choice import ChoiceDialog
from tuffy_tui.ui.saved_chats.listing import title

if TYPE_CHECKING:
    from tuffy_tui.ui.screen import ChatScreen

T = TypeVar("T")


def typed_path(text: str, folder: str) -> Path:
    """As a user types one, or as a terminal pastes a dropped file: in quotes, escaped, or as an address."""
    if text.startswith("file://"):
        from urllib.request import url2pathname

        text = url2pathname(text.removeprefix("file://"))
    elif text[:1] in "\"'" or ("\\ " in text and os.name != "nt"):
        with suppress(ValueError):
            (text,) = shlex.split(text) if os.name != "nt" else [text.strip("\"'")]
    if "\0" in text:
        raise UsageError("That is not a path.")
    return Path(folder, os.path.expanduser(text))  # noqa: PTH111 - Path's own raises for an unknown user.


async def rename(screen: "ChatScreen", info: SessionInfo, wanted: str = "") -> None:
    if name := one_line(wanted or await ask_line(screen.app, "Rename", info.title)):
        await _change(screen, info, lambda store: store.rename(info.id, name, by="user"))


async def pin(screen: "ChatScreen", info: SessionInfo) -> None:
    await _change(screen, info, lambda store: store.set_pinned(info.id, not info.is_pinned))


async def archive(screen: "ChatScreen", info: SessionInfo) -> None:
    await _change(screen, info, lambda store: store.set_archived(info.id, not info.is_archived))
    name = one_line(title(info), 40)
    screen.toast(f"{name} is back in the list." if info.is_archived else f"Archived {name}. Search still finds it.")


async def delete(screen: "ChatScreen", info: SessionInfo) -> None:
    text = f"{title(info)}\n\nIt has {counted(info.messages, 'message')}. All its branches go with it, for good."
    state = screen.desk.state_of(info.id)
    if state in ("working", "asking") or (state == "shown" and screen.conductor.running):
        text += "\nIts turn is stopped."
    answers = ("Keep it", "Delete it")
    if await screen.app.push_screen_wait(ChoiceDialog("Delete this chat?", text, answers)) != answers[1]:
        return
    await screen.desk.forget(info.id)
    paths = screen.conductor.runtime.paths
    gone, remains = await _stored(screen, lambda store: delete_session(store, paths, info.id))
    if gone.rewritten:
        from tuffy_tui.ui.memory.actions import drop_from_open_chats

        await drop_from_open_chats(screen, gone)
    for notice in remains:
        screen.conductor.emit(notice)
    screen.reread_store()
    screen.toast(f"Deleted {one_line(title(info), 40)}.")


async def export(screen: "ChatScreen", info: SessionInfo, typed: str = "") -> None:
    from tuffy_tui.store.transfer import exporting, native

    folder = screen.conductor.runtime.folder
    note = f"In {abbreviated(folder)}. A .md file is for reading; a .json file holds every branch, and imports again."
    if not (typed := typed or await ask_line(screen.app, "Export", exporting.file_name(info), note)):
        return
    path = typed_path(typed, folder)
    if await asyncio.to_thread(os.path.isdir, path):
        path /= exporting.file_name(info)
    format = exporting.format_of(path)
    session = await _whole(screen, info.id)
    key = ""
    with suppress(StoreError):
        key = await _stored(screen, native.sealing_key) if format == "json" else ""
    pictures = await screen.conductor.runtime.album.data_of(exporting.pictures_of(session)) if format == "json" else {}
    pieces = partial(exporting.one, session, format, key, pictures)
    try:
        await asyncio.to_thread(exporting.write_file, path, pieces(), may_replace=False)
    except FileExistsError:
        answers = ("Keep the file", "Replace it")
        question = ChoiceDialog("Replace this file?", f"{abbreviated(path)} exists.", answers)
        if await screen.app.push_screen_wait(question) != answers[1]:
            return
        await asyncio.to_thread(exporting.write_file, path, pieces(), may_replace=True)
    damage = f" {counted(session.skipped, 'damaged record')} could not be read." * bool(session.skipped)
    screen.toast(f"Exported to {abbreviated(path)}.{damage}")


async def _whole(screen: "ChatScreen", session: str) -> SavedSession:
    """The open chat comes from memory, so that it can be rescued while the store cannot be written."""
    journal = screen.conductor.journal
    if session != journal.info.id:
        return await _stored(screen, lambda store: store.load(session))
    await journal.reread_info()
    return journal.whole()


async def _change(screen: "ChatScreen", info: SessionInfo, change: Callable[[Store], object]) -> None:
    await _stored(screen, change)
    await screen.desk.reread(info.id)
    screen.reread_store()


async def _stored(screen: "ChatScreen", work: Callable[[Store], T]) -> T:
    return await screen.conductor.runtime.store(work)
