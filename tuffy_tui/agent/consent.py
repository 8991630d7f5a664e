"""A chat that began on this machine goes to another only once the user has agreed, for each host."""

from collections.abc import Awaitable, Callable, Sequence

from tuffy_tui.agent.journal import Journal
from tuffy_tui.context.branch import newest_first
from tuffy_tui.context.tree import last_message
from tuffy_tui.core.entries import Consent, Entry, Reply
from tuffy_tui.core.errors import DeclinedError
from tuffy_tui.core.events import Emit
from tuffy_tui.providers.base import Provider

# Given the model's name and its host.
Confirm = Callable[[str, str], Awaitable[bool]]


def _hosts(entries: Sequence[Entry]) -> set[str]:
    return {entry.body.host for entry in entries if isinstance(entry.body, Reply)}


async def require_consent(journal: Journal, provider: Provider, confirm: Confirm, emit: Emit) -> None:
    if not provider.host or not last_message(journal.entries):
        return
    given = (entry.body for entry in newest_first(journal.entries, Consent))
    hosts = _hosts(journal.entries) or _hosts(journal.others) or {""}
    if "" not in hosts or Consent(provider.host) in given:
        return
    if not await confirm(provider.name, provider.host):
        raise DeclinedError(f"This chat was not sent to {provider.host}.", "Pick another model, or start a new chat.")
    await journal.add(Consent(provider.host), emit=emit)
