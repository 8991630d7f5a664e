"""A chat that began on this machine goes to another only once the user has agreed, for each host."""

from collections.abc import Awaitable, Callable, Sequence

from tuffy_tui.agent.journal import Journal
from tuffy_tui.context.archive import RECALL
from tuffy_tui.context.branch import newest_first
from tuffy_tui.context.tree import last_message
from tuffy_tui.core.entries import Body, Consent, Entry, Recalled, Reply
from tuffy_tui.core.errors import DeclinedError
from tuffy_tui.core.events import Emit
from tuffy_tui.core.messages import ToolResult
from tuffy_tui.providers.base import Provider

# Given the model's name and its host.
Confirm = Callable[[str, str], Awaitable[bool]]


def _hosts(entries: Sequence[Entry]) -> set[str]:
    return {entry.body.host for entry in entries if isinstance(entry.body, Reply)}


def _is_from_memory(body: Body) -> bool:
    is_a_search = isinstance(body, ToolResult) and body.name == RECALL and "memor" in body.outcome
    return is_a_search or (isinstance(body, Recalled) and bool(body.memories))


def has_memories_new_to(host: str, entries: Sequence[Entry]) -> bool:
    """Whether the chat has recalled something for another model since this host last had it, or was agreed to."""
    for entry in newest_first(entries, Reply, Consent, Recalled, ToolResult):
        if isinstance(entry.body, Reply | Consent) and entry.body.host == host:
            return False
        if _is_from_memory(entry.body):
            return True
    return False


async def require_consent(journal: Journal, provider: Provider, confirm: Confirm, emit: Emit) -> None:
    if not provider.host or not last_message(journal.entries):
        return
    given = (entry.body for entry in newest_first(journal.entries, Consent))
    hosts = _hosts(journal.entries) or _hosts(journal.others) or {""}
    is_agreed = "" not in hosts or Consent(provider.host) in given
    if is_agreed and not has_memories_new_to(provider.host, journal.entries):
        return
    if not await confirm(provider.name, provider.host):
        raise DeclinedError(f"This chat was not sent to {provider.host}.", "Pick another model, or start a new chat.")
    await journal.add(Consent(provider.host), emit=emit)
