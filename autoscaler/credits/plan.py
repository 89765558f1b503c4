"""What the planner is given, and what placement gets from it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from math import erfc, sqrt
from typing import NamedTuple

from autoscaler.credits.balance_forecast import PlannedGrants
from autoscaler.credits.balances import Balance
from autoscaler.fleet import Fleet
from autoscaler.model.history import PoolHour


@dataclass(frozen=True)
class PlanInputs:
    """It shares nothing that changes with the books, so another thread may read it."""

    now: float
    fleet: Fleet
    balances: Mapping[str, Balance]
    work: Mapping[PoolHour, int]
    closed: Collection[tuple[str, str]] = ()
    """The clusters and pools that the operator has ruled out."""


class Expectation(NamedTuple):
    """Of a pool's runners at once."""

    mean: float
    deviation: float

    def chance_of(self, runners: float) -> float:
        """That so many or more are needed."""
        return erfc((runners - 0.5 - self.mean) / max(self.deviation * sqrt(2), 1e-9)) / 2


@dataclass(frozen=True)
class CreditPlan:
    made_at: float
    shadow_prices: Mapping[str, float]
    """By account, the cash that one more unit of charges today would cost in the end.

    It is 0 for credit that would lapse anyway, 1 for cash, and above 1 for money that
    something else cannot do without.
    """
    grants: PlannedGrants = field(default_factory=dict)
    soon: Mapping[str, Expectation] | None = None
    """By pool, for the next hours. None until a day has been seen."""
