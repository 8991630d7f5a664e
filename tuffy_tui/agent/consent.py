"""A chat that began on this machine goes to another only once the user has agreed, for each host."""

from collections.abc import Awaitable, Callable

from tuffy_tui.agent.journal import Journal
from tuffy_tui.core.entries import Consent, Reply
from tuffy_tui.core.errors import DeclinedError
from tuffy_tui.core.events import Emit
from tuffy_tui.providers.base import Provider

# Given the model's name and its host.
Confirm = Callable[[str, str], Awaitable[bool]]


async def require_consent(journal: Journal, provider: Provider, confirm: Confirm, emit: Emit) -> None:
    if not provider.host or not journal.has_begun:
        return
    bodies = [entry.body for entry in journal.entries]
    hosts = {body.host for body in bodies if isinstance(body, Reply)} or {""}
    if "" not in hosts or Consent(provider.host) in bodies:
        return
    if not await confirm(provider.name, provider.host):
        raise DeclinedError(f"This chat was not sent to {provider.host}.", "Pick another model, or start a new chat.")
    await journal.add(Consent(provider.host), emit=emit)
