"""Jobs that look like a project's."""

from random import Random

from autoscaler.fleet.quantities import GPU
from autoscaler.sandbox.demo.environment import Stage
from autoscaler.sandbox.github.state import SimJob

_REPOSITORIES = ("engine", "engine", "engine", "vision", "compiler")
_CPU_WORK = ("build (gcc-14)", "build (clang-20, asan)", "test (py3.11)", "test (py3.13)", "lint")
_GPU_WORK = ("test (cuda-12.8)", "test (distributed)", "benchmark (inference)", "test (kernels)")
_SHARDS = 8


def queue_job(stage: Stage, pool: str, seconds: float, chance: Random) -> SimJob:
    fleet, world = stage.fleet, stage.world_of(pool)
    # It is held back from webhooks and scale sets until it has its name.
    job = world.queue_job(fleet.labels_of(pool)[:1], seconds, silent=True, routable=False)
    work = chance.choice(_GPU_WORK if GPU in fleet.pools[pool].resources else _CPU_WORK)
    shard = f" / shard {chance.randint(1, _SHARDS)} of {_SHARDS}" if "test" in work else ""
    job.name, job.run_id = work + shard, job.id  # names within one run would have to differ
    if "/" not in (owner := fleet.target_of(pool).url.name):
        job.repository = f"{owner}/{chance.choice(_REPOSITORIES)}"
    job.silent, job.routable = False, True
    world.approve(job)
    return job
