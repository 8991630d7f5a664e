"""The commands for what the model sees: compacting, pinning, and looking at or changing the result."""

from tuffy_tui.agent.model.request_builder import RequestBuilder
from tuffy_tui.app.chat import Chat
from tuffy_tui.app.commands.command import Command
from tuffy_tui.app.commands.context import CommandContext
from tuffy_tui.app.commands.views import Choice, Menu, NextRequest, SummaryEditor
from tuffy_tui.context.state import in_force, pinned
from tuffy_tui.core.attachments import gist
from tuffy_tui.core.entries import Prompt, Reply
from tuffy_tui.core.errors import NoModelError, TuffyError, UsageError
from tuffy_tui.text.formatting import one_line

_MOST_LISTED = 300


def _builder(context: CommandContext, chat: Chat) -> RequestBuilder:
    if not (provider := chat.provider):
        raise NoModelError("No model is loaded.", f"Pick one with {context.front_end.key_for('model')}.")
    return chat.agent.builder_for(provider)


async def compact(context: CommandContext, focus: str) -> None:
    chat = context.chat
    chat.enqueue("/compact", lambda: chat.agent.compact(chat.emit, focus=focus), is_a_turn=True)


async def show_context(context: CommandContext, _: str) -> None:
    from tuffy_tui.agent.compaction import manual

    builder = _builder(context, context.chat)
    pieces, as_sent = await manual.next_request(builder, context.front_end.draft_text().rstrip())
    context.front_end.present(NextRequest(pieces, as_sent, builder.budget, is_exact=builder.provider.is_local))


async def pin(context: CommandContext, which: str) -> None:
    from tuffy_tui.agent.compaction import manual

    chat, builder = context.chat, _builder(context, context.chat)
    messages = [entry for entry in reversed(chat.history.entries) if manual.can_be_pinned(entry.body)]

    async def toggle(entry: str) -> None:
        try:
            await manual.toggle_pin(builder, entry, chat.emit)
        except TuffyError as error:
            context.front_end.toast(str(error), "warning")

    def choices() -> list[Choice]:
        pins = pinned(chat.history.entries)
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
        context.front_end.present(
            Menu("Pins", "pin or unpin", choices, "A pinned message is never summarised.", toggle)
        )
    elif not kind and which != "list":
        raise UsageError("/pin takes reply, list, or nothing for your last message.")
    elif entry := next((entry for entry in messages if kind and isinstance(entry.body, kind)), None):
        await toggle(entry.id)
    else:
        raise UsageError("There is no message to pin yet.")


async def summary(context: CommandContext, action: str) -> None:
    from tuffy_tui.agent.compaction import manual

    chat, state = context.chat, in_force(context.chat.history.entries)

    async def revert() -> None:
        await manual.revert(_builder(context, chat), chat.emit)
        await chat.remeasure()

    async def save(text: str) -> None:
        if chat.running or in_force(chat.history.entries) is not state:
            raise UsageError("The chat is busy or has changed.", "Wait for it. If it has compacted, reopen /summary.")
        await manual.edit_summary(_builder(context, chat), text, chat.emit)
        await chat.remeasure()

    chat.require_current()
    chat.require_no_answers()
    if action == "revert":
        chat.enqueue("/summary revert", revert)
    elif action:
        raise UsageError("/summary takes revert, or nothing.")
    elif not state.summary:
        raise UsageError("There is no summary yet.", "/compact makes one.")
    else:
        context.front_end.present(SummaryEditor(state.summary, save))


COMMANDS = (
    Command("compact", "Summarise the older turns now", compact, argument="FOCUS"),
    Command("context", "Show what the next request contains", show_context),
    Command(
        "pin",
        "Pin your last message, so it is never summarised",
        pin,
        argument="reply",
        choices=lambda _: ["reply", "list"],
    ),
    Command(
        "summary", "Edit the summary, or revert a compaction", summary, argument="revert", choices=lambda _: ["revert"]
    ),
)
