"""Adding up exactly, and writing values as a person expects them."""

from decimal import Decimal

from tuffy_tui.text.formatting import one_line

_LARGEST_EXACT = 2**53


class Sum:
    """SQL's SUM in decimal arithmetic, without the rounding errors of a million additions. It refuses text.

    Its result is never an integer, so that SUM(x) / COUNT(*) is not rounded down.
    """

    def __init__(self) -> None:
        self.total, self.count = Decimal(0), 0

    def step(self, value: float | str | None) -> None:
        if value is not None:
            self.total += value if isinstance(value, int) else Decimal(str(value))
            self.count += 1

    def finalize(self) -> float | None:
        if not self.count:
            return None
        return int(self.total) if _LARGEST_EXACT < abs(self.total) < 2**63 else float(self.total)


class Mean(Sum):
    def finalize(self) -> float | None:
        return float(self.total / self.count) if self.count else None


def number_text(value: float) -> str:
    """A number without the noise of binary arithmetic, such as that in 0.1 + 0.2."""
    if isinstance(value, int):
        return str(value)
    rounded = round(value, 4)
    if rounded and abs(value - rounded) <= max(abs(value) * 1e-14, min(abs(value) * 1e-8, 1e-8)):
        return f"{rounded:.15g}"
    return f"{value:.15g}" if abs(value) >= 1e9 else f"{value + 0:.12g}"


def value_text(value: object, longest: int) -> str:
    if isinstance(value, int | float):
        return number_text(value)
    return "NULL" if value is None else one_line(str(value), longest).replace("|", "\\|")
