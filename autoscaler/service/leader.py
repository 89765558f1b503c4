"""The scheduling loop: snapshot, decide, record, act."""

import asyncio
import logging
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from math import inf

from autoscaler.cancellation import stop_if_cancelled
from autoscaler.credits.prospects import Prospect
from autoscaler.model.changes import Changes
from autoscaler.model.jobs import Job
from autoscaler.model.timings import Timings, doubling
from autoscaler.scheduling import Plan, Snapshot, decide
from autoscaler.scheduling.books import Books
from autoscaler.service.audit import log_adjustment
from autoscaler.service.cordons import cordons_in_effect
from autoscaler.service.disagreements import Disagreements
from autoscaler.service.fleet_file import FleetSource
from autoscaler.service.inbox import Batch, Inbox, News
from autoscaler.service.monitoring.tracer import Tracer
from autoscaler.service.monitoring.witness import Witness
from autoscaler.service.planning import Planning
from autoscaler.service.releases import ReleaseWatch
from autoscaler.service.tasks import wait_or_tick
from autoscaler.service.upkeep.keepers import Keepers
from autoscaler.service.workforce import Outside, Workforce
from autoscaler.store import Store, StoreError
from autoscaler.telemetry import Telemetry, catalogue

log = logging.getLogger(__name__)

_SHORTEST_PAUSE_SECONDS = 0.02
_MOST_PLACEMENTS = 200  # in one pass, or a burst would hold up webhooks and the lease
_NAME_ALPHABET = "bcdfghjklmnpqrstvwxz0123456789"  # no vowels, so no words


class Leader:
    def __init__(
        self,
        source: FleetSource,
        store: Store,
        outside: Outside | None,
        timings: Timings,
        telemetry: Telemetry | None = None,
    ) -> None:
        self.plan: Plan | None = None
        """The latest one that was recorded."""
        self.problem: str | None = None
        self.disagreements = Disagreements()
        self._source, self._store = source, store
        self._outside, self._timings = outside, timings
        self._inbox = Inbox()
        self.planning = Planning(timings, self._inbox.wake)
        self.keepers = Keepers(store, timings)
        self.releases = ReleaseWatch(store, timings, self._inbox.wake.set)
        self.workforce: Workforce | None = None
        telemetry = telemetry or Telemetry()
        self._meter, self._began_at = telemetry.meter, time.time()
        self._tracer = Tracer(source, store, telemetry, timings, observing=outside is None)
        self._books: Books | None = None
        self._witness: Witness
        """Of the books, and replaced with them."""
        self._revision = 0
        self._cursor: str | None = None

    @property
    def last_pass_at(self) -> float:
        """Until there has been one, when the term began."""
        return self.plan.board.snapshot.now if self.plan else self._began_at

    async def catch_up(self) -> None:
        """Returns after a pass that began after this call."""
        await self._inbox.deliver(lambda books, now: None)

    async def tell(self, news: News) -> None:
        """Returns once what the news changed is stored. It must not raise."""
        await self._inbox.deliver(news)

    def end(self, why: str) -> None:
        """Nobody is left waiting for a pass, and the last report says why it is the last."""
        self.problem = self.problem or why
        self._inbox.close()

    def prospects(self, snapshot: Snapshot) -> dict[str, Prospect]:
        if self._books is None:
            return {}
        accounts, planned = snapshot.fleet.accounts, snapshot.planned_grants
        return self._books.ledger.prospects(accounts, snapshot.now, planned)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            if self._outside:
                self.workforce = Workforce(
                    tasks,
                    self._outside,
                    self._store,
                    self._inbox,
                    self._timings,
                    self._capacity,
                    self.keepers.admissions,
                )
                tasks.create_task(self.releases.run(self._outside.targets), name="releases")
                await self._make_first_contact(self.workforce)
                tasks.create_task(self.keepers.run(self.workforce), name="upkeep")
            tasks.create_task(self._follow_jobs(), name="jobs")
            tasks.create_task(self.planning.run(), name="planning")
            tasks.create_task(self._tracer.run(), name="traces")
            await self._keep_scheduling()

    async def _make_first_contact(self, workforce: Workforce) -> None:
        with suppress(StoreError):  # and then no cluster is contacted before the first pass
            await self._store.check_format(claim=False)
            await self.keepers.admissions.load()
            await workforce.footprint.sync(self._store)
            workforce.staff(self._source.fleet, ())
        deadline = time.monotonic() + self._timings.first_contact
        while workforce.connecting() and time.monotonic() < deadline:
            await wait_or_tick(self._inbox.wake, self._timings.tick / 10)
        if any(pool.follows_releases for pool in self._source.fleet.pools.values()):
            await self.releases.ready()

    async def _keep_scheduling(self) -> None:
        failures = 0
        while True:
            began, batch = time.monotonic(), self._inbox.take()
            try:
                await self._pass(batch)
            except StoreError as error:
                # Nobody knows whether the last write happened, so Redis is asked afresh.
                self._books, failures = None, failures + 1
                if str(error) != self.problem:
                    log.error("scheduling is paused: %s", error)
                self.problem = str(error)
                batch.answer(stored=False)
                stop_if_cancelled()
                await asyncio.sleep(doubling(self._timings.retry, failures, most=5))
                continue
            if self.problem:
                log.info("scheduling has resumed")
            self.problem, failures = None, 0
            batch.answer(stored=True)
            self._meter.observe(catalogue.PASS_DURATION, time.monotonic() - began)
            # Resting as long as the pass took leaves webhooks at least half of the time.
            await asyncio.sleep(max(min(time.monotonic() - began, 1), _SHORTEST_PAUSE_SECONDS))
            await wait_or_tick(self._inbox.wake, self._timings.tick)

    async def _pass(self, batch: Batch) -> None:
        books = self._books = self._books or await self._load()
        cordons = await cordons_in_effect(self._source, self._store)
        fleet, workforce, now = self._source.fleet, self.workforce, time.time()
        batch.apply(books, now)
        views = {}
        if workforce:
            workforce.staff(fleet, books.homes)
            books.rollouts.hear_releases(self.releases.known)
            books.hear_clusters(views := workforce.cluster_views(), fleet, now)
        restrictions = await self.keepers.review(fleet, views, books, now)
        scale_sets = workforce.pools.views() if workforce else {}
        throttled = workforce.targets.throttled if workforce else ()

        outlook = self.planning.state.in_force(fleet, now)
        snapshot = books.snapshot(
            fleet,
            now,
            scale_sets,
            cordons,
            throttled=throttled,
            outlook=outlook,
            restrictions=restrictions,
        )
        plan = decide(snapshot, most_placements=_MOST_PLACEMENTS if workforce else inf)
        if workforce:
            books.record(plan, _unique_suffix)
        if changes := books.take_changes():
            self._revision = await self._store.records.commit(self._revision, changes)
            _narrate(changes)
        self._witness.tell(changes, fleet)
        self.keepers.nodes.on_changes(changes, now)
        if changes.adjustments:
            self.planning.state.doubt()
        self.planning.consider(snapshot, books)
        self.plan = plan
        self.disagreements.note(plan)
        if workforce:
            workforce.act(plan, books.restless(), books.rollouts.bodies)
            if plan.placements or plan.retirements:
                self._inbox.wake.set()  # the next pass shows them, and replaces what was withdrawn

    async def _load(self) -> Books:
        await self._store.check_format(claim=True)
        stored = await self._store.records.load()
        await self.keepers.load()
        books = Books(stored, self._timings, observing=self._outside is None)
        self._witness = Witness(books, self._meter, self._tracer, self._timings)
        self._cursor, jobs = await self._store.jobs.open()
        self._hear_jobs(jobs, books, time.time())
        self._revision = stored.revision
        return books

    async def _follow_jobs(self) -> None:
        """Whichever process stored a delivery, it reaches the books this way."""
        while True:
            if (books := self._books) is None or self._cursor is None:
                await asyncio.sleep(self._timings.tick / 10)
                continue
            try:
                cursor, jobs = await self._store.jobs.news(self._cursor)
                if jobs and self._books is books:
                    await self._inbox.deliver(partial(self._hear_jobs, jobs))
                if self._books is books:  # else they were reloaded, with a cursor of their own
                    self._cursor = cursor
            except StoreError:
                stop_if_cancelled()
                await asyncio.sleep(self._timings.retry)

    def _hear_jobs(self, jobs: Sequence[Job], books: Books, now: float) -> None:
        for job in jobs:
            self._witness.hear_job(job)
            if job.runner_name in books.runners:
                self.keepers.nodes.on_job(job)
            books.hear_job(job, now)

    def _capacity(self, pool: str) -> int:
        if self.plan is None or pool not in self.plan.demands:
            return 1
        return self.plan.board.advertised_capacity(pool)


def _unique_suffix() -> str:
    return "".join(secrets.choice(_NAME_ALPHABET) for _ in range(8))


def _narrate(changes: Changes) -> None:
    if changes.loss:
        log.critical(
            "THE BOOKS WERE LOST, with any ledger and cordons: %s. Run 'autoscaler restore'",
            changes.loss,
        )
    for adjustment in changes.adjustments:
        log_adjustment(adjustment)
