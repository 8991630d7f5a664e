"""The commands for what the model sees: compacting, pinning, and looking at or changing the result."""

from typing import TYPE_CHECKING

from tuffy_tui.agent import curation
from tuffy_tui.agent.exchange import Exchange
from tuffy_tui.context.state import in_force, pinned
from tuffy_tui.core.attachments import gist
from tuffy_tui.core.entries import Prompt, Reply
from tuffy_tui.core.errors import NoModelError, TuffyError, UsageError
from tuffy_tui.text.formatting import one_line
from tuffy_tui.ui.commands.command import Command
from tuffy_tui.ui.conductor import Conductor
from tuffy_tui.ui.keymap import KEYS

if TYPE_CHECKING:
    from tuffy_tui.ui.screen import ChatScreen

_MOST_LISTED = 300


def _exchange(conductor: Conductor) -> Exchange:
    if not (provider := conductor.runtime.slot.provider):
        raise NoModelError("No model is loaded.", f"Pick one with {KEYS.label('model')}.")
    return Exchange(conductor.runtime, conductor.journal, provider)


async def compact(screen: "ChatScreen", focus: str) -> None:
    conductor = screen.conductor
    conductor.enqueue("/compact", lambda: conductor.session.compact(conductor.emit, focus=focus), is_a_turn=True)


async def inspect(screen: "ChatScreen", _: str) -> None:
    from tuffy_tui.ui.transcript.dialogs import ContextDialog

    exchange = _exchange(screen.conductor)
    pieces, as_sent = await curation.next_request(exchange, screen.composer.draft.rstrip())
    screen.open_dialog(ContextDialog(pieces, as_sent, exchange.budget, is_exact=exchange.provider.is_local))


async def pin(screen: "ChatScreen", which: str) -> None:
    from tuffy_tui.ui.tools.dialogs import Choice, MenuDialog

    conductor, exchange = screen.conductor, _exchange(screen.conductor)
    messages = [entry for entry in reversed(conductor.journal.entries) if curation.can_be_pinned(entry.body)]

    async def toggle(entry: str) -> None:
        try:
            await curation.toggle_pin(exchange, entry, conductor.emit)
        except TuffyError as error:
            screen.toast(str(error), "warning")

    def choices() -> list[Choice]:
        pins = pinned(conductor.journal.entries)
        return [
            Choice(
                "⚑" if id in pins else "○",
                "You" if isinstance(body, Prompt) else "Model",
                one_line(gist(body.text)),
                id,
            )
            for place, (id, body) in enumerate((entry.id, entry.body) for entry in messages)
            if isinstance(body, Prompt | Reply) and (place < _MOST_LISTED or id in pins)
        ]

    kind = {"": Prompt, "reply": Reply}.get(which)
    if which == "list" and messages:
        screen.open_dialog(MenuDialog("Pins", "pin or unpin", choices, "A pinned message stays word for word.", toggle))
    elif not kind and which != "list":
        raise UsageError("/pin takes reply, list, or nothing for your last message.")
    elif entry := next((entry for entry in messages if kind and isinstance(entry.body, kind)), None):
        await toggle(entry.id)
    else:
        raise UsageError("There is no message to pin yet.")


async def summary(screen: "ChatScreen", action: str) -> None:
    from tuffy_tui.ui.transcript.dialogs import SummaryDialog

    conductor, state = screen.conductor, in_force(screen.conductor.journal.entries)

    async def revert() -> None:
        await curation.revert(_exchange(conductor), conductor.emit)
        await conductor.remeasure()

    async def save(text: str) -> None:
        if conductor.running or in_force(conductor.journal.entries) is not state:
            raise UsageError("The chat is moving on.", "Wait for it to rest. If it has compacted, open /summary again.")
        await curation.edit_summary(_exchange(conductor), text, conductor.emit)
        await conductor.remeasure()

    if action == "revert":
        conductor.enqueue("/summary revert", revert)
    elif action:
        raise UsageError("/summary takes revert, or nothing.")
    elif not state.summary:
        raise UsageError("There is no summary yet.", "/compact makes one.")
    else:
        screen.open_dialog(SummaryDialog(state.summary, save))


COMMANDS = (
    Command("compact", "Summarise the older turns now", compact, argument="FOCUS"),
    Command("context", "See what the next request holds", inspect),
    Command(
        "pin",
        "Keep your last message word for word",
        pin,
        argument="reply",
        choices=lambda _: ["reply", "list"],
    ),
    Command(
        "summary",
        "Edit the summary, or revert a compaction",
        summary,
        argument="revert",
        choices=lambda _: ["revert"],
    ),
)
