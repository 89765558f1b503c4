"""The ledger's unit: runner time at a price. Money is derived from it, and never rounded."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from fractions import Fraction

MILLISECONDS_PER_HOUR = 3_600_000


@dataclass(frozen=True, slots=True)
class Meter:
    """One line of the ledger, which counts milliseconds."""

    day: date
    account: str | None
    cluster: str
    pool: str
    price_per_hour: Decimal


def cost(price_per_hour: Decimal, milliseconds: int) -> Fraction:
    return Fraction(price_per_hour) * milliseconds / MILLISECONDS_PER_HOUR
