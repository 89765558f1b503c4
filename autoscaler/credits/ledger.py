"""Charges and adjustments go in; balances come out."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from fractions import Fraction

from autoscaler.credits.balance_forecast import (
    BalanceForecast,
    PlannedGrants,
    forecast_balance,
    pace_of,
)
from autoscaler.credits.balances import Balance
from autoscaler.credits.costs import Costs
from autoscaler.credits.settlement import (
    Mark,
    SettledDay,
    Settlement,
    day_marked,
    place_in_day,
    rounded_up,
)
from autoscaler.fleet import Account
from autoscaler.model.adjustments import (
    Adjustment,
    BalanceRead,
    BillImported,
    GrantsEdited,
    GrantTerms,
    LedgerLost,
    LimitLifted,
)
from autoscaler.model.money import Meter, cost, day_of


@dataclass
class _Page:
    """All that is known of one account."""

    costs: Costs = field(default_factory=Costs)
    edits: list[GrantsEdited] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    lift: LimitLifted | None = None
    loss: LedgerLost | None = None
    """Until a balance is read."""
    clusters: set[str] = field(default_factory=set)
    """Those that have had a bill."""
    terms: Account | None = None
    recorded: Account | None = None
    """Known to have the last edit's grants, which spares each pass the comparison."""
    settlement: Settlement | None = None
    balance: Balance | None = None


class Ledger:
    """The order of charges does not matter, among themselves or against the adjustments."""

    def __init__(
        self, charges: Mapping[Meter, int] | None = None, adjustments: Iterable[Adjustment] = ()
    ) -> None:
        self._pages: defaultdict[str, _Page] = defaultdict(_Page)
        self.add(charges or {})
        for adjustment in adjustments:
            self.adjust(adjustment)

    def add(self, charges: Mapping[Meter, int]) -> None:
        for meter, milliseconds in charges.items():
            if meter.account is not None:
                page = self._pages[meter.account]
                amount = cost(meter.price_per_hour, milliseconds)
                page.costs.add_estimate(meter.day, meter.cluster, amount)
                page.balance = None
                if page.settlement and meter.day < page.settlement.today:
                    page.settlement = None

    def adjust(self, adjustment: Adjustment) -> None:
        if isinstance(adjustment, BillImported):
            for line in adjustment.lines:
                page = self._reopened(line.account)
                page.costs.add_bill(line)
                page.clusters.add(line.cluster)
            return
        page = self._reopened(adjustment.account)
        if isinstance(adjustment, LimitLifted):
            page.lift = adjustment
            return
        if isinstance(adjustment, LedgerLost):
            page.loss = page.loss if page.loss and adjustment.since else adjustment
            return
        if isinstance(adjustment, BalanceRead):
            page.loss = None
        if isinstance(adjustment, BalanceRead) or page.edits:
            page.marks.append(adjustment)
        if isinstance(adjustment, GrantsEdited):
            page.edits.append(adjustment)
            page.recorded = None

    def edits_in(self, accounts: Mapping[str, Account], now: float) -> list[GrantsEdited]:
        """What must be recorded for the ledger to have these accounts' grants from now on."""
        edits = []
        for name, account in accounts.items():
            page = self._pages[name]
            if page.recorded is account:
                continue
            if page.edits and page.edits[-1].grants == _grants_of(account):
                page.recorded = account
                continue
            # Were the clock to step back, this edit must still come after the last.
            at = max(now, page.edits[-1].at) if page.edits else now
            so_far = self.estimated_so_far(name, day_of(at))
            edits.append(GrantsEdited(at, name, so_far, _grants_of(account)))
        return edits

    def balances(self, accounts: Mapping[str, Account], now: float) -> dict[str, Balance]:
        today = day_of(now)
        return {name: self._balance(name, spec, today, now) for name, spec in accounts.items()}

    @property
    def accounts(self) -> list[str]:
        """With those that have left the fleet file."""
        return sorted(name for name, page in self._pages.items() if page.edits or page.costs.days)

    def costs(self, account: str) -> Costs:
        return self._pages[account].costs

    def settlement(self, name: str, account: Account | None, today: date) -> Settlement:
        """`account` serves only while none of its grants is on record."""
        page = self._pages[name]
        if account is not None and account is not page.terms:
            self._reopened(name).terms = account
        if page.settlement is None or page.settlement.today != today:
            first = page.edits[0].grants if page.edits else _grants_of(account)
            page.settlement, page.balance = Settlement(page.costs, first, page.marks, today), None
        return page.settlement

    def days(self, name: str, account: Account | None, today: date) -> list[SettledDay]:
        """Each day on which something happened, and today."""
        settlement = self.settlement(name, account, today)
        return [*settlement.past, settlement.so_far_today()]

    def grants_at_dawn(self, name: str, day: date) -> tuple[tuple[GrantTerms, Fraction], ...]:
        """With what was left of each, as a reading for the start of that day would find them."""
        page = self._pages[name]
        marks = [m for m in page.marks if (day_marked(m), place_in_day(m)) <= (day, Decimal())]
        first = page.edits[0].grants if page.edits else _grants_of(page.terms)
        return Settlement(page.costs, first, marks, day).before_todays_charges().grants

    def balance_forecasts(
        self, accounts: Mapping[str, Account], now: float, planned: PlannedGrants | None = None
    ) -> dict[str, BalanceForecast]:
        today = day_of(now)
        balance_forecasts = {}
        for name, balance in self.balances(accounts, now).items():
            page = self._pages[name]
            opened = min([today, *page.costs.days[:1], *(day_of(e.at) for e in page.edits[:1])])
            pace = pace_of(self.settlement(name, accounts[name], today).past, opened, today)
            balance_forecasts[name] = forecast_balance(
                balance, pace, now, (planned or {}).get(name)
            )
        return balance_forecasts

    def estimated_so_far(self, account: str, day: date) -> dict[str, Decimal]:
        costs = self._pages[account].costs.on(day)
        return {cluster: rounded_up(cost.estimate) for cluster, cost in costs.items()}

    def is_in_doubt(self, account: str, grant: GrantTerms) -> bool:
        loss = self._pages[account].loss
        return (
            loss is not None and not loss.since and grant.starts <= day_of(loss.at) < grant.expires
        )

    def payer_on(self, cluster: str, day: date) -> str | None:
        """The account that the cluster's runners were charged to that day, if it was just one."""
        payers = [name for name, p in self._pages.items() if p.costs.estimate_of(cluster, day)]
        return payers[0] if len(payers) == 1 else None

    def _balance(self, name: str, account: Account, today: date, now: float) -> Balance:
        page, settlement = self._pages[name], self.settlement(name, account, today)
        lift = page.lift if page.lift and now < page.lift.until else None
        if page.balance is None or page.balance.lift is not lift:
            day = settlement.so_far_today()
            grants = [(g, left) for g, left in day.grants if left and today < g.expires]
            known = [(g, left) for g, left in grants if not self.is_in_doubt(name, g)]
            page.balance = Balance(
                today=today,
                grants=tuple(known),
                in_doubt=len(known) < len(grants),
                loss=page.loss,
                charged=settlement.charged_before + day.charged,
                credit_used=settlement.credit_used_before + day.credit_used,
                cash_this_month=settlement.cash_this_month_before + day.cash,
                cash_limit=account.cash_limit_per_month,
                lift=lift,
                ratios={c: float(page.costs.ratio(c, today)) for c in page.clusters},
            )
        return page.balance

    def _reopened(self, account: str) -> _Page:
        page = self._pages[account]
        page.settlement = page.balance = None
        return page


def _grants_of(account: Account | None) -> tuple[GrantTerms, ...]:
    grants = account.grants if account else ()
    return tuple(sorted(GrantTerms(g.amount, g.starts, g.expires) for g in grants))
