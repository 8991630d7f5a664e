"""Models that summarise or judge for a chat, in place of its own."""

from dataclasses import replace

from tuffy_tui.agent.interaction import Interaction
from tuffy_tui.agent.model.consent import require_consent
from tuffy_tui.agent.model.request_builder import RequestBuilder
from tuffy_tui.agent.model.slot import ModelSlot
from tuffy_tui.core.events import Emit


class HelperModels:
    """Loads the models that the settings name as summariser or judge."""

    def __init__(self, model: ModelSlot, interaction: Interaction) -> None:
        self._model = model
        self._interaction = interaction

    async def builder_for(self, wanted: str | None, chat: RequestBuilder, emit: Emit) -> RequestBuilder:
        """Load the model `wanted`, and get consent for its host. It is `chat` itself if no other is named."""
        if not (wanted and (provider := await self._model.helper(wanted, emit))):
            return chat
        await require_consent(chat.history, provider, self._interaction, emit)
        return replace(chat, provider=provider)
