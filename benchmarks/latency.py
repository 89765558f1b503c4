"""From sending a webhook until a watch shows its EphemeralRunner, beside a bare API create.

Jobs arrive at random, two a second, and run for five seconds on three real control planes.
GitHub's statistics are switched off, so that only the webhook can cause a runner.
"""

import argparse
import asyncio
import itertools
import math
import random
import sys
import time
from collections.abc import AsyncIterator

from autoscaler.arc.objects import runners_path
from autoscaler.kube.api import connect
from benchmarks.stage import NAMESPACE, POOL, Stage, stage
from tests.support.programs import eventually
from tests.support.stand_ins import stand_ins

TARGET_MILLISECONDS = 250
JOBS_PER_SECOND, JOB_SECONDS, CLUSTERS = 2, 5, 3


async def arrivals(count: int, seed: int) -> AsyncIterator[int]:
    chance, due = random.Random(seed), time.monotonic()
    for number in range(count):
        due += chance.expovariate(JOBS_PER_SECOND)
        await asyncio.sleep(due - time.monotonic())
        yield number


async def through_the_service(on: Stage, jobs: int) -> list[float]:
    sent = []
    clusters = [
        await on.stack.enter_async_context(stand_ins(plane, NAMESPACE, on.github.world.work))
        for plane in on.planes
    ]
    async for _ in arrivals(jobs, seed=1):
        sent.append(time.time())
        last = on.github.world.queue_job([POOL], JOB_SECONDS)
    await eventually(lambda: last.conclusion)
    created = sorted(at for c in clusters for at, _ in c.runners.lifetimes.values())
    # Runners are placed, not jobs, so the nth runner answers the nth webhook.
    if len(created) != jobs:
        sys.exit(f"{jobs} jobs caused {len(created)} runners, so they cannot be paired")
    return [end - start for start, end in zip(sent, created, strict=True)]


async def bare(on: Stage, count: int) -> list[float]:
    """Copies of a real runner, in a namespace that nothing watches."""
    apis = [
        await on.stack.enter_async_context(connect("admin", str(plane.kubeconfig)))
        for plane in on.planes
    ]

    async def a_runner() -> object:
        return (await apis[0].request("GET", runners_path(NAMESPACE)))["items"][:1]

    (runner,), turns, took = await eventually(a_runner), itertools.cycle(apis), []
    async for number in arrivals(count, seed=2):
        body, began = runner | {"metadata": {"name": f"bare-{number}"}}, time.monotonic()
        await next(turns).request("POST", runners_path("default"), body=body)
        took.append(time.monotonic() - began)
    return took


def milliseconds(seconds: list[float], share: float) -> float:
    return 1000 * sorted(seconds)[math.ceil(share * len(seconds)) - 1]


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=400)
    jobs = parser.parse_args().jobs

    async with stage(CLUSTERS) as on:
        on.github.quirks.zero_statistics = True
        await on.start_serving()
        ours, floor = await asyncio.gather(through_the_service(on, jobs), bare(on, jobs))

    print(f"{f'{jobs} jobs, in ms':<28}{'p50':>7}{'p99':>7}{'max':>7}")
    for name, took in ("webhook to EphemeralRunner", ours), ("bare API create", floor):
        print(f"{name:<28}" + "".join(f"{milliseconds(took, s):7.0f}" for s in (0.5, 0.99, 1)))
    verdict = "met" if milliseconds(ours, 0.99) <= TARGET_MILLISECONDS else "MISSED"
    print(f"target, p99 at most {TARGET_MILLISECONDS} ms: {verdict}")


if __name__ == "__main__":
    asyncio.run(main())
