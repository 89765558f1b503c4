"""The status page's burn-downs and money warnings. They are costly and slow to change."""

import asyncio
import time
from contextlib import suppress

from autoscaler.credits import Ledger
from autoscaler.credits.statement.grants import GrantHistory, credit_of
from autoscaler.model.money import day_of
from autoscaler.scheduling import Snapshot
from autoscaler.service.loop import Leader
from autoscaler.service.reports.money import Json, money_warnings
from autoscaler.state.fleet_state import FleetState
from autoscaler.store import StoreError

_KEPT_SECONDS = 30
_PASS_SECONDS = 2


class Forecasts:
    def __init__(self) -> None:
        self.credit: dict[str, Json] = {}
        """By account, as a statement has it. While scheduling is paused, the last that is known."""
        self.warnings: list[str] = []
        self._basis: object = None
        self._due = 0.0

    async def refresh(self, leader: Leader, snapshot: Snapshot) -> None:
        """Only now and then, unless the fleet file or an account's standing has changed."""
        balances = snapshot.balances.values()
        basis = snapshot.fleet, [(b.funded, b.loss, b.lift, b.overrun > 0) for b in balances]
        if basis == self._basis and time.monotonic() < self._due:
            return
        self.warnings = list(money_warnings(snapshot, leader.balance_forecasts(snapshot)))
        if balances and not leader.problem:
            with suppress(TimeoutError, StoreError):
                standings = _standings(await _ledger_of(leader), snapshot)
                self.credit = await asyncio.to_thread(_credit, standings)
                self._basis, self._due = basis, time.monotonic() + _KEPT_SECONDS


async def _ledger_of(leader: Leader) -> Ledger:
    """The one in memory: loading years of it from Redis would take seconds."""
    lent: list[FleetState] = []
    await asyncio.wait_for(
        leader.tell(lambda fleet_state, now: lent.append(fleet_state)), _PASS_SECONDS
    )
    return lent[0].ledger


def _standings(ledger: Ledger, snapshot: Snapshot) -> list[GrantHistory]:
    accounts, now = snapshot.fleet.accounts, time.time()
    standings, today = [], day_of(now)
    for name, balance_forecast in ledger.balance_forecasts(
        accounts, now, snapshot.planned_grants
    ).items():
        days = ledger.days(name, accounts[name], today)
        unknown = [grant for grant, _ in days[-1].grants if ledger.is_in_doubt(name, grant)]
        standings.append(GrantHistory(name, days, balance_forecast, today, unknown))
    return standings


def _credit(standings: list[GrantHistory]) -> dict[str, Json]:
    return {s.account: credit_of([s], s.first, s.first) for s in standings}
