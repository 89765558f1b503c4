import asyncio
from collections import Counter

from autoscaler.service.runtime import tasks
from autoscaler.service.runtime.tasks import WorkerSet, background
from autoscaler.service.runtime.work_queue import WorkQueue
from tests.support.programs import eventually


async def test_an_errand_runs_for_as_long_as_it_is_wanted_whatever_its_outcome():
    runs, work_queue = Counter(), WorkQueue("test", 2, 0.01, (OSError,))

    async def succeeds():
        runs["succeeds"] += 1

    async def fails():
        runs["fails"] += 1
        raise OSError

    async with background({"work queue": work_queue.run}):
        work_queue.want({"a": succeeds, "b": fails})
        await eventually(lambda: runs["succeeds"] >= 2 and runs["fails"] >= 2)
        work_queue.want({})
        await asyncio.sleep(0.05)
        before = runs.copy()
        await asyncio.sleep(0.2)

    assert runs == before


async def test_a_worker_that_crashes_is_started_again_and_stops_no_other(monkeypatch):
    monkeypatch.setattr(tasks, "_RESTART_SECONDS", 0.01)
    starts = []

    class Crashing:
        async def run(self):
            starts.append(self)
            raise KeyError

    async with asyncio.TaskGroup() as group:
        worker_set = WorkerSet(group, lambda name, spec: Crashing())
        worker_set.sync({"a": 1})
        await eventually(lambda: len(starts) >= 2)
        worker_set.sync({})

    assert worker_set.workers == {}
