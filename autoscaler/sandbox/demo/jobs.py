"""Queues the demo's jobs, with realistic names and repositories."""

from random import Random

from autoscaler.fleet.quantities import GPU
from autoscaler.sandbox.demo.environment import DemoEnvironment
from autoscaler.sandbox.github.state import SimJob

_REPOSITORIES = ("engine", "engine", "engine", "vision", "compiler")
_CPU_WORK = ("build (gcc-14)", "build (clang-20, asan)", "test (py3.11)", "test (py3.13)", "lint")
_GPU_WORK = ("test (cuda-12.8)", "test (distributed)", "benchmark (inference)", "test (kernels)")
_SHARDS = 8


def queue_job(demo: DemoEnvironment, pool: str, seconds: float, rng: Random) -> SimJob:
    fleet, world = demo.fleet, demo.world_of(pool)
    # It is held back from webhooks and scale sets until it has its name.
    job = world.queue_job(fleet.labels_of(pool)[:1], seconds, silent=True, routable=False)
    work = rng.choice(_GPU_WORK if GPU in fleet.pools[pool].resources else _CPU_WORK)
    shard = f" / shard {rng.randint(1, _SHARDS)} of {_SHARDS}" if "test" in work else ""
    job.name, job.run_id = work + shard, job.id  # names within one run would have to differ
    if "/" not in (owner := fleet.target_of(pool).url.name):
        job.repository = f"{owner}/{rng.choice(_REPOSITORIES)}"
    job.silent, job.routable = False, True
    world.approve(job)
    return job
