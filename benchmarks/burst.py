"""A burst of jobs, until each has a pod: this autoscaler beside ARC's own listener.

Every run has fresh control planes, ARC's real controller with the same flags, the same pod, and no
registration limit. There is no kubelet. Flags that are not listed here go to the controller.
"""

import argparse
import asyncio
import os
import time
from collections.abc import Awaitable, Callable

from autoscaler.manifests.manifest import manifest
from autoscaler.model.objects import MANAGED_BY
from benchmarks.stage import NAMESPACE, NO_LIMIT, POOL, Stage, stage
from tests.support import arc
from tests.support.programs import eventually
from tests.support.stand_ins import watched_pods

SECONDS_PER_JOB = 2  # only so that a hang ends


async def start_stock(on: Stage) -> None:
    """The EphemeralRunnerSet and listener that ARC makes of an AutoscalingRunnerSet."""
    (plane,), github = on.planes, on.github
    scale_set = github.world.create_scale_set(POOL, 1, [POOL])
    pod = plane.items(NAMESPACE, "podtemplates")[0]["template"]["spec"]
    runner = {
        "githubConfigUrl": github.url,
        "githubConfigSecret": "github",
        "runnerScaleSetId": scale_set.id,
        "metadata": {"labels": dict(MANAGED_BY)},  # which the watch selects by
        "spec": pod | {"restartPolicy": "Never"},
    }
    plane.apply(
        [
            manifest("v1", "Secret", "github", NAMESPACE)
            | {"stringData": {"github_token": github.tokens.personal.token}},
            manifest("actions.github.com/v1alpha1", "EphemeralRunnerSet", POOL, NAMESPACE)
            | {"spec": {"patchID": 0, "ephemeralRunnerSpec": runner}},
        ]
    )
    on.stack.enter_context(arc.listener(plane, on.folder, github, NAMESPACE, scale_set, NO_LIMIT))
    await eventually(lambda: scale_set.capacity)


async def burst(
    start: Callable[[Stage], Awaitable[None]], clusters: int, jobs: int, flags: list[str]
) -> list[float]:
    """How long each pod took, in order."""
    async with stage(clusters) as on:
        logs = [on.stack.enter_context(arc.controller(p, on.folder, *flags)) for p in on.planes]
        watches = [
            await on.stack.enter_async_context(watched_pods(plane, NAMESPACE))
            for plane in on.planes
        ]
        await eventually(
            lambda: all(log.read_text().count("Starting workers") >= 4 for log in logs)
        )
        await start(on)

        began = time.time()
        for _ in range(jobs):
            on.github.world.queue_job([POOL], 3600)
        await eventually(
            lambda: sum(len(pods.items) for pods in watches) >= jobs, 60 + SECONDS_PER_JOB * jobs
        )
        seen = (pods.lifetimes[name][0] - began for pods in watches for name in pods.items)
        return sorted(seen)[:jobs]


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1000)
    arguments, flags = parser.parse_known_args()
    if not (os.environ.get(arc.CONTROLLER) and os.environ.get(arc.LISTENER)):
        print(f"skipped: set {arc.CONTROLLER} and {arc.LISTENER}; see docs/development/testing.md")
        return

    print(f"{f'{arguments.jobs} jobs, in seconds':<26}{'first pod':>10}{'half':>8}{'all':>8}")
    totals = []
    for name, start, clusters in (
        ("stock ARC, one cluster", start_stock, 1),
        ("this, one cluster", Stage.start_serving, 1),
        ("this, three clusters", Stage.start_serving, 3),
    ):
        took = await burst(start, clusters, arguments.jobs, flags)
        print(f"{name:<26}{took[0]:10.1f}{took[len(took) // 2]:8.1f}{took[-1]:8.1f}", flush=True)
        totals.append(took[-1])
    stock, *ours = totals
    for where, total in zip(("one cluster", "three clusters"), ours, strict=True):
        verdict = "met" if total <= stock else "MISSED"
        print(f"target, no slower than stock, on {where}: {verdict} ({total / stock:.2f} times)")


if __name__ == "__main__":
    asyncio.run(main())
