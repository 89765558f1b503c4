"""Credit accounting: what runners cost, which grants pay for it, and how to spend the least cash.

The package is pure arithmetic, with no I/O.
"""

from autoscaler.credits.accrual import accrue, cost_so_far
from autoscaler.credits.balances import Balance
from autoscaler.credits.ledger import Ledger

__all__ = ["Balance", "Ledger", "accrue", "cost_so_far"]
