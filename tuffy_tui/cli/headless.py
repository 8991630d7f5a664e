"""`tuffy -p`: one turn, with the answer on stdout and all else on stderr."""

import asyncio
import os
import select
import signal
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import aclosing, suppress
from typing import Any, BinaryIO

from tuffy_tui.app.answer_forms import checked_form, read_schema
from tuffy_tui.app.session import AgentSession
from tuffy_tui.cli import console
from tuffy_tui.cli.printers import PlainPrinter, print_json
from tuffy_tui.cli.pull import pull_first_served
from tuffy_tui.config.launch import LaunchOptions
from tuffy_tui.context.state import latest
from tuffy_tui.core.attachments import Attachment, index_key, joined, split
from tuffy_tui.core.entries import Reply, Switch
from tuffy_tui.core.errors import NoModelError, TuffyError, UsageError
from tuffy_tui.core.events import Emit, Result
from tuffy_tui.documents.kinds import DOCUMENTS, kind_of
from tuffy_tui.documents.refusals import LARGEST_DOCUMENT
from tuffy_tui.models.catalog import offers
from tuffy_tui.models.free_memory import machine_for_offers
from tuffy_tui.models.install import hub_is_off
from tuffy_tui.text.encoding import decode_file
from tuffy_tui.tools.pictures.capturing import delete_leftovers

_EXIT_STATUSES = {
    "completed": console.EXIT_DONE,
    "failed": console.EXIT_FAILED,
    "limit": console.EXIT_LIMIT,
    "interrupted": console.EXIT_INTERRUPTED,
}
LARGEST_INPUT = 2**24
_SECONDS_OF_SILENT_INPUT = 3


def run_headless(launch: LaunchOptions, arguments: Namespace) -> int:
    typed, has_schema = arguments.prompt or arguments.goal, arguments.schema is not None
    show: Emit = print_json if arguments.json else PlainPrinter(verbose=launch.verbose, has_schema=has_schema)
    try:
        schema = read_schema(arguments.schema) if has_schema else None
        checked_form(schema, arguments.stop)  # Before the wait for input and for the model.
        text = _with_piped_input(typed, may_be_empty=bool(launch.images or launch.files))
        return asyncio.run(_run(launch, text, typed, show, goal=arguments.goal, schema=schema, stop=arguments.stop))
    except TuffyError as error:
        show(Result("", "failed", error=error.cause, remedy=error.remedy))
        return console.exit_status_of(error)
    except (asyncio.CancelledError, KeyboardInterrupt):
        show(Result("", "interrupted"))
        return console.EXIT_INTERRUPTED


def _with_piped_input(prompt: str, *, may_be_empty: bool) -> str:
    piped = ""
    if sys.stdin and not sys.stdin.isatty():
        if os.name == "posix" and not select.select([0], [], [], _SECONDS_OF_SILENT_INPUT)[0]:
            console.tell("Waiting for piped input. If there is none, add: < /dev/null")
        piped = _text_of(sys.stdin.buffer).strip("\n")
    # Piped text becomes an attachment, so that Tuffy does not act on commands or paths in it as it does in a prompt.
    has_both = piped.strip() and prompt.strip()
    text = joined([Attachment("paste", "", piped)], prompt) if has_both else piped if piped.strip() else prompt
    if not prompt.strip() and any(map(index_key, split(piped)[0])):
        text = joined([], piped)  # It spells a block that would attach documents.
    if not text.strip() and not may_be_empty:
        raise UsageError("The message is empty.", "Give -p some text, or pipe some in.")
    return text


def _text_of(pipe: BinaryIO) -> str:
    """Piped text as it is, or the text of a piped document."""
    name, data = "The piped input", pipe.read(LARGEST_INPUT + 1)
    kind = kind_of(data, name)
    if kind == "binary":
        raise UsageError(f"{name} is not text or a document.", "Convert it to text first.")
    if kind in DOCUMENTS:
        from tuffy_tui.documents.reading import read_data

        data = asyncio.run(read_data(data + pipe.read(LARGEST_DOCUMENT), name)).text.encode()
    if len(data) > LARGEST_INPUT:
        raise UsageError(f"{name} is over 16 MB.", "Send a part of it.")
    return data.decode() if kind in DOCUMENTS else decode_file(data).replace("\0", "␀")


async def _run(launch: LaunchOptions, text: str, typed: str, show: Emit, **options: Any) -> int:
    """Send `text` with `options`. Only the part of it that was `typed`, and not piped, can attach files."""
    main = asyncio.current_task()
    assert main
    _on_stop_signal(main.cancel)
    session, model = await AgentSession.prepare(launch, show)
    try:
        await asyncio.to_thread(delete_leftovers, session.config.paths)
        attacher = command = None
        own_model, last_reply = model, latest(Reply, session.history.entries)
        if typed.startswith("/"):
            from tuffy_tui.cli.commands import command_in

            if command := await command_in(typed, session, show):
                model = launch.model or await command.model(session.models) or model
        if launch.images or launch.files or "@" in typed:
            from tuffy_tui.cli.attaching import Attacher

            await (attacher := Attacher(session, show)).prepare(typed)
        await session.switch_model(model or await _first_model(session, show), show)
        await session.apply_think(show)
        if attacher and (attachments := await attacher.read()):
            piped, rest = split(text)
            text = joined([*piped, *attachments], rest)
        if command:  # Its shell lines run last, so that a wrong flag or path leaves nothing half done.
            text = await command.message(split(text)[0])
        if isinstance(show, PlainPrinter) and (provider := session.model.provider):
            show.may_restart = not provider.is_local and provider.preset.limits.max_retries > 0
        _on_stop_signal(session.cancel)
        async with aclosing(session.send(text, **options)) as events:
            async for event in events:
                show(event)
        if last_reply and own_model and model != own_model:  # A command's model is for its turn only.
            session.history.use_model(own_model)
            await session.history.add(Switch(last_reply.model), emit=lambda _: None)
        if isinstance(event, Result) and event.outcome != "interrupted":
            _on_stop_signal((saving := asyncio.create_task(session.model.save())).cancel)
            await asyncio.wait([saving])
    finally:
        await session.close()
        for line in session.services.exit_messages:
            print(f"tuffy: {line}", file=sys.stderr)
    assert isinstance(event, Result)
    return _EXIT_STATUSES[event.outcome]


def _on_stop_signal(stop: Callable[[], object]) -> None:
    with suppress(NotImplementedError):  # On Windows, Ctrl+C raises instead.
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop)


async def _first_model(session: AgentSession, show: Emit) -> str:
    if hub_is_off():
        remedy = "Unset it to download one, or add a file with: tuffy models import FILE"
        raise NoModelError("There is no model yet, and HF_HUB_OFFLINE is set.", remedy)
    console.tell("There is no model yet.")
    model = await pull_first_served(
        session.config.paths, offers(machine_for_offers()), anyway=session.config.launch.load_anyway
    )
    await session.services.embedder.ensure("", show, is_hub_reachable=True)
    return str(model)
