"""What the planner is given, and what placement gets from it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from autoscaler.credits.balances import Balance
from autoscaler.credits.prospects import PlannedGrants
from autoscaler.fleet import Fleet
from autoscaler.model.history import PoolHour


@dataclass(frozen=True)
class Situation:
    """It shares nothing that changes with the books, so another thread may read it."""

    now: float
    fleet: Fleet
    balances: Mapping[str, Balance]
    work: Mapping[PoolHour, int]
    closed: Collection[tuple[str, str]] = ()
    """The clusters and pools that the operator has ruled out."""


@dataclass(frozen=True)
class Outlook:
    made_at: float
    shadow_prices: Mapping[str, float]
    """By account, the cash that one more unit of charges today would cost in the end.

    It is 0 for credit that would lapse anyway, 1 for cash, and above 1 for money that
    something else cannot do without.
    """
    grants: PlannedGrants = field(default_factory=dict)
    peaks: Mapping[str, float] | None = None
    """The most runners that each pool is likely to need soon. None until a day has been seen."""
