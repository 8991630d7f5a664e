"""A child process that prints one model's entry in genai-prices, which is too large to load into the app.

Its arguments are the provider's id and the model's name.
"""

import json
import sys
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from genai_prices import Usage, calc_price
from genai_prices.types import ModelPrice, TieredPrices

_KINDS = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok")


def _rate(price: Decimal | TieredPrices | None, tier_start: int) -> float | None:
    if isinstance(price, TieredPrices):
        price = next((tier.price for tier in reversed(price.tiers) if tier.start <= tier_start), price.base)
    return None if price is None else float(price)


def _tiers(prices: ModelPrice) -> list[list[float | None]]:
    """Each is the input size above which it applies, then the four rates."""
    kinds = [getattr(prices, kind) for kind in _KINDS]
    if None in kinds[:2]:
        return []
    starts = {0, *(tier.start for kind in kinds if isinstance(kind, TieredPrices) for tier in kind.tiers)}
    return [[start, *(_rate(kind, start) for kind in kinds)] for start in sorted(starts)]


def entry(provider: str, name: str) -> dict[str, object]:
    try:
        model = calc_price(Usage(), name, provider_id=provider).model
    except LookupError:
        return {"window": None, "half_hours": []}
    # Some services are cheaper at night.
    midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    moments = (midnight + timedelta(minutes=30 * number) for number in range(48))
    return {"window": model.context_window, "half_hours": [_tiers(model.get_prices(moment)) for moment in moments]}


if __name__ == "__main__":
    print(json.dumps(entry(*sys.argv[1:])))
