"""What one more runner costs and whether it can be paid for, kept current through a pass."""

from math import inf

from autoscaler.credits.durations import Durations
from autoscaler.credits.reserve import Reserve, funds
from autoscaler.scheduling.reasons import Reason
from autoscaler.scheduling.snapshot import Snapshot

_UNKNOWN = Durations()


class Budget:
    """Prices and reserves during one pass, updated with each placement."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._reserves: dict[str, Reserve] = {}
        self._prices: dict[tuple[str, str], float] = {}

    def price(self, cluster: str, pool: str) -> float:
        """For an hour of a runner placed now, corrected by the bills."""
        if (price := self._prices.get((cluster, pool))) is None:
            fleet = self._snapshot.fleet
            listed = float(fleet.terms[pool][cluster].price_on(self._snapshot.today))
            price = listed and listed * self._ratio(fleet.clusters[cluster].account, cluster)
            self._prices[cluster, pool] = price
        return price

    def shadow_price(self, cluster: str, pool: str) -> float:
        snapshot = self._snapshot
        if not (snapshot.credit_plan and (account := snapshot.payer(cluster, pool))):
            return 0
        planned = snapshot.credit_plan.shadow_prices.get(account, 0)
        # Credit may have run out since the plan was made.
        return planned if snapshot.balances[account].live_grants else max(planned, 1)

    def cash_cost(self, cluster: str, pool: str) -> float:
        """The cash that an hour of a runner costs in the end."""
        return self.price(cluster, pool) * self.shadow_price(cluster, pool)

    def durations(self, pool: str) -> Durations:
        return self._snapshot.durations.get(pool, _UNKNOWN)

    def reserve(self, account: str) -> Reserve:
        if account not in self._reserves:
            runner_index, reserve = self._snapshot.runner_index, Reserve()
            for group, count in runner_index.cost_groups.items():
                if group.account == account:
                    price = float(group.price_per_hour) * self._ratio(account, group.cluster)
                    unbilled = max(count * self._snapshot.now - runner_index.billed_until[group], 0)
                    reserve = reserve.plus(count, price, self.durations(group.pool), unbilled)
            self._reserves[account] = reserve
        return self._reserves[account]

    def refusal(self, cluster: str, pool: str) -> Reason | None:
        if not (account := self._limited_payer(cluster, pool)):
            return None
        jobs, balance = self.durations(pool), self._snapshot.balances[account]
        needed = self._with_one_more(account, cluster, pool).amount
        if needed < funds(balance, self._snapshot.now + jobs.long):
            return None
        return Reason.EXPIRING if needed < funds(balance) else Reason.RESERVED

    def could_risk(self, cluster: str, pool: str) -> bool:
        """Whether one more runner could be paid for, if no job were unusually long."""
        if not (account := self._limited_payer(cluster, pool)):
            return True
        jobs, balance = self.durations(pool), self._snapshot.balances[account]
        needed = self._with_one_more(account, cluster, pool).usual
        return needed < funds(balance, self._snapshot.now + jobs.usual)

    def place(self, cluster: str, pool: str) -> None:
        if account := self._limited_payer(cluster, pool):
            self._reserves[account] = self._with_one_more(account, cluster, pool)

    def is_overcommitted(self, cluster: str, pool: str) -> bool:
        """Whether a job that a warm runner took there might not be paid for."""
        if not (account := self._limited_payer(cluster, pool)):
            return False
        until = self._snapshot.now + self.durations(pool).long
        return self.reserve(account).amount >= funds(self._snapshot.balances[account], until)

    def _with_one_more(self, account: str, cluster: str, pool: str) -> Reserve:
        return self.reserve(account).plus(1, self.price(cluster, pool), self.durations(pool))

    def _limited_payer(self, cluster: str, pool: str) -> str | None:
        account = self._snapshot.fleet.clusters[cluster].account
        limited = account and self._snapshot.balances[account].cash_left < inf
        return account if limited and self.price(cluster, pool) else None

    def _ratio(self, account: str | None, cluster: str) -> float:
        balance = self._snapshot.balances.get(account or "")
        return balance.ratios.get(cluster, 1) if balance else 1
