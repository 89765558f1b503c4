"""The admin routes that adjust the books, and those that report on them."""

import asyncio
import time
from collections.abc import Callable
from datetime import date, timedelta
from decimal import Decimal
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from autoscaler.credits import adjusting
from autoscaler.credits.statement import statement
from autoscaler.errors import UserError, suggest
from autoscaler.fleet import Fleet
from autoscaler.fleet.values import Amount, Day, Seconds
from autoscaler.model.adjustments import Billed
from autoscaler.model.money import day_of
from autoscaler.service.admin.calls import LONG_SECONDS, Call, Route
from autoscaler.service.config.fleet_file import FleetSource
from autoscaler.service.loop import Leader
from autoscaler.service.reports.audit import audit_entry, audit_trail
from autoscaler.service.reports.money import Json, money
from autoscaler.service.runtime.http import RefusalError, parse
from autoscaler.state.fleet_state import FleetState
from autoscaler.store import Store, StoreError
from autoscaler.store.usage import USAGE_DAYS

T = TypeVar("T")

_PASS_SECONDS = 15
_TEXT_LENGTH = 500
_BILL_BYTES = 16 * 1024**2
_BILL_LINES = 100_000
_FIRST_DAY, _LAST_DAY = date(1900, 1, 1), date(2999, 12, 31)


def _storable(value: object) -> object:
    if isinstance(value, str):
        return value[:_TEXT_LENGTH].encode(errors="replace").decode()
    return value


Text = Annotated[str, BeforeValidator(_storable)]


class _Fields(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt `dry_run` must not import a bill


class _Signed(_Fields):
    by: Annotated[Text, Field(min_length=1)]


class _Note(_Signed):
    account: Text
    reason: Text = ""


class _Reading(_Note):
    amount: Amount
    as_of: Day | None = None


class _Lift(_Note):
    duration: Seconds


class _Line(_Fields):
    account: Text
    cluster: Text
    day: Day
    amount: Annotated[Decimal, Field(gt=-1e15, lt=1e15), AfterValidator(lambda x: round(x, 12))]
    corrected_in: Text = ""


class _Bill(_Signed):
    currency: Text
    lines: list[_Line] = Field(max_length=_BILL_LINES, fail_fast=True)
    files: list[Text] = Field([], max_length=10_000)
    dry_run: bool = False


class _Period(_Fields):
    first: Day
    last: Day
    sponsor: Text | None = None
    account: Text | None = None


class CreditRoutes:
    def __init__(self, source: FleetSource, store: Store, leader: Callable[[], Leader]) -> None:
        self._source, self._store, self._leader = source, store, leader
        self._drawing_up = asyncio.Lock()

    def routes(self) -> list[Route]:
        return [
            Route("POST", "/api/v1/credits/set", self._set),
            Route("POST", "/api/v1/credits/lift", self._lift),
            Route("POST", "/api/v1/credits/end-lift", self._end_lift),
            Route("POST", "/api/v1/credits/reconcile", self._reconcile, _BILL_BYTES, LONG_SECONDS),
            Route("GET", "/api/v1/credits/payers", self._payers),
            Route("GET", "/api/v1/credits/audit", self._audit),
            Route("GET", "/api/v1/credits/statement", self._statement, seconds=LONG_SECONDS),
        ]

    # Adjusting

    async def _set(self, call: Call) -> Json:
        body = parse(_Reading, call.body)

        def record(fleet_state: FleetState, fleet: Fleet, now: float) -> Json:
            def left() -> float:
                return money(
                    fleet_state.ledger.balances(fleet.accounts, now)[body.account].credit_left
                )

            reading = adjusting.balance_read(
                fleet_state.ledger, fleet, now, body.account, body.amount,
                as_of=body.as_of, by=body.by, reason=body.reason,
            )  # fmt: skip
            before = left()
            fleet_state.adjust(reading)
            return audit_entry(reading) | {"today": {"before": before, "credit_left": left()}}

        return await self._in_a_pass(record)

    async def _lift(self, call: Call) -> Json:
        body = parse(_Lift, call.body)

        def record(fleet_state: FleetState, fleet: Fleet, now: float) -> Json:
            lift = adjusting.limit_lifted(
                fleet, now, body.account, body.duration, by=body.by, reason=body.reason
            )
            fleet_state.adjust(lift)
            return audit_entry(lift)

        return await self._in_a_pass(record)

    async def _end_lift(self, call: Call) -> Json:
        body = parse(_Note, call.body)

        def record(fleet_state: FleetState, fleet: Fleet, now: float) -> Json:
            end = adjusting.lift_ended(
                fleet_state.ledger, fleet, now, body.account, by=body.by, reason=body.reason
            )
            fleet_state.adjust(end)
            return audit_entry(end)

        return await self._in_a_pass(record)

    async def _reconcile(self, call: Call) -> Json:
        body = await asyncio.to_thread(parse, _Bill, call.body)
        lines = [Billed(**vars(line)) for line in body.lines]

        def record(fleet_state: FleetState, fleet: Fleet, now: float) -> Json:
            bill = adjusting.bill_imported(
                fleet_state.ledger, fleet, now, lines, body.currency, files=body.files, by=body.by
            )
            comparisons = adjusting.compare(fleet_state.ledger, lines, day_of(now))
            clusters = [_comparison(comparison) for comparison in comparisons]
            if bill and not body.dry_run:
                fleet_state.adjust(bill)
            return {"changed": len(bill.lines) if bill else 0, "clusters": clusters}

        report = await self._in_a_pass(record)
        return {"dry_run": body.dry_run, "currency": body.currency} | report

    async def _in_a_pass(self, work: Callable[[FleetState, Fleet, float], T]) -> T:
        """Returns once what `work` changed is stored. What it raises is raised here instead."""
        outcome: asyncio.Future[T] = asyncio.get_running_loop().create_future()

        def news(fleet_state: FleetState, now: float) -> None:
            if outcome.cancelled():  # nobody is waiting, so nobody would learn that it was done
                return
            try:
                fleet_state.on_fleet(fleet := self._source.fleet, now)
                outcome.set_result(work(fleet_state, fleet, now))
            except Exception as error:  # it would end the scheduling loop
                outcome.set_exception(error)

        try:
            await asyncio.wait_for(self._leader().tell(news), _PASS_SECONDS)
        except (TimeoutError, StoreError):
            if not outcome.done():
                raise RefusalError(
                    503, "scheduling is paused, so nothing was recorded. See 'autoscaler status'."
                ) from None
            if not outcome.exception():
                raise RefusalError(
                    503, "Redis did not confirm this. Once it is back, see 'credits audit'."
                ) from None
        finally:
            outcome.cancel()
        return outcome.result()

    # Reports

    async def _payers(self, call: Call) -> Json:
        fleet = self._source.fleet
        payers = [
            {
                "account": cluster.account,
                "cluster": name,
                "billing_account": fleet.accounts[cluster.account].billing_account,
                "tags": fleet.billing_tags(name),
            }
            for name, cluster in fleet.clusters.items()
            if cluster.account
        ]
        today = str(day_of(time.time()))
        return {"currency": fleet.currency, "today": today, "payers": payers}

    async def _audit(self, call: Call) -> Json:
        trail = audit_trail(await self._store.records.adjustments())
        if (name := call.query.get("account")) is not None:
            known = {*self._source.fleet.accounts, *(a for e in trail for a in e["accounts"])}
            if name not in known:
                raise UserError(f"no account is called '{name}'. {suggest(name, known)}")
            trail = [entry for entry in trail if name in entry["accounts"]]
        return {"credits": trail}

    async def _statement(self, call: Call) -> Json:
        period = parse(_Period, call.query)
        if not all(_FIRST_DAY <= day <= _LAST_DAY for day in (period.first, period.last)):
            raise UserError(f"that period is too long. Keep within {_FIRST_DAY} to {_LAST_DAY}.")
        plan = self._leader().plan
        async with self._drawing_up:  # each statement holds a copy of the books
            stored, now = await self._store.records.load(), time.time()
            oldest = day_of(now) - timedelta(days=USAGE_DAYS + 1)
            usage = await self._store.records.usage(
                max(period.first, oldest), min(period.last, day_of(now))
            )
            planned = plan.snapshot.planned_grants if plan else None
            return await asyncio.to_thread(
                statement, self._source.fleet, stored, usage, now, planned=planned, **vars(period)
            )


def _comparison(comparison: adjusting.BillComparison) -> Json:
    return {
        "account": comparison.account,
        "cluster": comparison.cluster,
        "days": len(comparison.days),
        "estimate": money(comparison.estimate),
        "billed": money(comparison.billed),
        "corrections": money(comparison.corrections),
        "ratio": float(comparison.ratio),
        "observed_ratio": money(comparison.observed_ratio),
        "ratio_at_bound": comparison.at_bound,
        "lowered": [
            {"day": str(line.day), "before": money(before), "billed": money(line.amount)}
            for line, before in comparison.lowered
        ],
    }
