"""Pure arithmetic on runner time, grants and cash."""

from autoscaler.credits.accrual import accrue, cost_so_far
from autoscaler.credits.balances import Balance
from autoscaler.credits.ledger import Ledger

__all__ = ["Balance", "Ledger", "accrue", "cost_so_far"]
