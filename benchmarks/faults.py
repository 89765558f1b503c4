"""How soon jobs leave a cluster that is cut off, and how many runners bad webhooks waste.

The real service runs with its production timings, in the fault suite's virtual time.
"""

import argparse
import asyncio
import logging
import random
import time
from statistics import median

from autoscaler.model.timings import Timings
from autoscaler.sandbox.github import Quirks
from tests.faults import virtual
from tests.faults.stage import staged
from tests.support.fleets import fleet_data, grant

FAILOVER_TARGET_SECONDS = 45
WASTE_TARGET = 0.02

_WAITING_JOBS = 20
_JOBS_PER_SECOND = 0.6  # PyTorch's mean
_POOL_WEIGHTS = {"common": 85, "gpu": 14, "rare": 1}
_ACCOUNTS = {"credit": {"grants": [grant(10**6)]}, "cash": {"cash_limit_per_month": "unlimited"}}
_CLUSTERS = {"first": {"account": "credit"}, "second": {"account": "cash"}}


async def failover_seconds(seed: int) -> float:
    """From a silent cut, at any point of the heartbeat, until every job has another runner."""
    async with staged(
        fleet_data(_CLUSTERS, accounts=_ACCOUNTS), Quirks(), Timings(), seed
    ) as stage:
        first, second = stage.clusters.values()
        first.boot_seconds = 60
        await asyncio.sleep(random.Random(seed).uniform(30, 40))
        for _ in range(_WAITING_JOBS):
            stage.world.queue_job(["cpu"], 60)
        await asyncio.sleep(10)
        assert (len(first.runners), len(second.runners)) == (_WAITING_JOBS, 0)

        stage.routes["first"].severed, began = True, time.time()
        first.cut_off()
        async with asyncio.timeout(600):
            while len(second.runners) < _WAITING_JOBS:
                await asyncio.sleep(0.1)
        return time.time() - began


async def runners_created(jobs: int, seed: int) -> int:
    chance, pools = random.Random(seed), list(_POOL_WEIGHTS)
    fleet = fleet_data(_CLUSTERS, {pool: {} for pool in pools}, accounts=_ACCOUNTS)
    quirks = Quirks(lose_webhooks=0.1, repeat_webhooks=0.1, webhook_delay_seconds=2)
    async with staged(fleet, quirks, Timings(), seed) as stage:
        for cluster in stage.clusters.values():
            cluster.boot_seconds = 45
        for pool in chance.choices(pools, list(_POOL_WEIGHTS.values()), k=jobs):
            await asyncio.sleep(chance.expovariate(_JOBS_PER_SECOND))
            stage.world.queue_job([pool], chance.uniform(10, 300))
        await asyncio.sleep(900)  # a runner may yet be made for a job that is long over
        assert {job.conclusion for job in stage.world.jobs.values()} == {"success"}
        return sum(len(cluster.lifetimes) for cluster in stage.clusters.values())


def verdict(figure: float, target: float) -> str:
    return "met" if figure <= target else "MISSED"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cuts", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)

    seeds = range(arguments.seed, arguments.seed + arguments.cuts)
    waits = [virtual.run(failover_seconds(seed), seed) for seed in seeds]
    print(
        f"cluster cut off, until its {_WAITING_JOBS} waiting jobs have runners elsewhere: "
        f"median {median(waits):.1f} s, worst of {len(waits)} {max(waits):.1f} s "
        f"(target {FAILOVER_TARGET_SECONDS} s: {verdict(max(waits), FAILOVER_TARGET_SECONDS)})",
        flush=True,
    )
    created = virtual.run(runners_created(arguments.jobs, arguments.seed), arguments.seed)
    waste = 1 - arguments.jobs / created
    print(
        "runners that never ran a job, with 10% of webhooks lost and 10% repeated: "
        f"{created - arguments.jobs} of {created}, {waste:.2%} "
        f"(target {WASTE_TARGET:.0%}: {verdict(waste, WASTE_TARGET)})"
    )


if __name__ == "__main__":
    main()
