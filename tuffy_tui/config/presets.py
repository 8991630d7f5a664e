"""Presets: a model, and the settings to run it with."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from tuffy_tui.config.known_services import SERVICES
from tuffy_tui.config.rules import ADDRESS, SWITCH, TEXT, Rule, number, one_of, whole
from tuffy_tui.core.frozen import frozen
from tuffy_tui.core.messages import Sampling, Usage

PROVIDERS = ("local", "openai-chat", "openai-responses", "anthropic", "gemini", "ollama")
CACHE_TYPES = ("f16", "q8_0", "q4_0")
EFFORTS = ("minimal", "low", "medium", "high", "xhigh", "max")
THINK_SETTINGS = ("on", "off", "default", *EFFORTS)
MIN_CONTEXT = 256
_VARIABLE = Rule(
    "the name of an environment variable, not the key itself",
    lambda value: isinstance(value, str) and value.strip().isidentifier(),
)


def nearest_effort(wanted: str, accepted: Sequence[str]) -> str | None:
    """The accepted effort that is nearest to `wanted`, the higher in a tie. `None` if none is accepted."""
    return min(reversed(accepted), key=lambda each: abs(EFFORTS.index(each) - EFFORTS.index(wanted)), default=None)


class Limits(NamedTuple):
    """Limits on requests. Timeouts are in seconds, `max_cost` in US dollars a chat, and `max_turns` in requests."""

    max_retries: Annotated[int, whole(0, 100)] = 5
    first_token_timeout: Annotated[float, number(0.1, 86_400)] = 600
    idle_timeout: Annotated[float, number(0.1, 86_400)] = 300
    max_cost: Annotated[float | None, number(0, 1_000_000)] = None
    max_turns: Annotated[int, whole(1, 1_000_000)] = 200
    max_tool_rounds: Annotated[int, whole(1, 1_000_000)] = 50


class Prices(NamedTuple):
    """US dollars for a million tokens. Cached ones cost the same as other input unless they have a price."""

    input_price: float
    output_price: float
    cached_price: float | None = None
    cache_write_price: float | None = None

    def cost(self, usage: Usage) -> float:
        read, written = (self.input_price if price is None else price for price in self[2:])
        plain = max(0, usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens)
        reading = plain * self.input_price + usage.cached_tokens * read + usage.cache_write_tokens * written
        return (reading + usage.output_tokens * self.output_price) / 1e6


@frozen
class Preset:
    """A `[models.NAME]` table, or what a name or a path resolves to."""

    name: str
    model: Annotated[str, TEXT]
    provider: Annotated[str, one_of(*PROVIDERS)] = "local"
    service: Annotated[str | None, one_of(*SERVICES)] = None
    base_url: Annotated[str | None, ADDRESS] = None
    api_key_env: Annotated[str | None, _VARIABLE] = None
    chain: Annotated[bool, SWITCH] = False
    context: Annotated[int | None, whole(MIN_CONTEXT, 100_000_000)] = None
    threads: Annotated[int | None, whole(1, 512)] = None
    gpu_layers: Annotated[int | None, whole(0, 100_000)] = None
    cache_type: Annotated[str | None, one_of(*CACHE_TYPES)] = None
    cpu_experts: Annotated[bool | None, SWITCH] = None
    flash_attention: Annotated[bool | None, SWITCH] = None
    batch: Annotated[int | None, whole(32, 4096)] = None
    chat_template: Annotated[str | None, TEXT] = None
    think: Annotated[bool | None, SWITCH] = None
    reasoning_effort: Annotated[str | None, one_of("none", *EFFORTS)] = None
    sampling: Sampling = Sampling()
    limits: Limits = Limits()
    prices: Prices | None = None
    projector: Annotated[str | None, TEXT] = None
    vision: Annotated[bool | None, SWITCH] = None
    load_anyway: Annotated[bool, SWITCH] = False

    def sibling(self, model: str) -> "Preset":
        """A preset for another model on the same endpoint, without the settings specific to this model."""
        endpoint = (self.provider, self.service, self.base_url, self.api_key_env, self.chain)
        return Preset(model, model, *endpoint, limits=self.limits)
