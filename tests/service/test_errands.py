import asyncio
from collections import Counter

from autoscaler.service import tasks
from autoscaler.service.errands import Errands
from autoscaler.service.tasks import Crew, background
from tests.support.programs import eventually


async def test_an_errand_runs_for_as_long_as_it_is_wanted_whatever_its_outcome():
    runs, errands = Counter(), Errands("test", 2, 0.01, (OSError,))

    async def succeeds():
        runs["succeeds"] += 1

    async def fails():
        runs["fails"] += 1
        raise OSError

    async with background({"errands": errands.run}):
        errands.want({"a": succeeds, "b": fails})
        await eventually(lambda: runs["succeeds"] >= 2 and runs["fails"] >= 2)
        errands.want({})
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
        crew = Crew(group, lambda name, spec: Crashing())
        crew.staff({"a": 1})
        await eventually(lambda: len(starts) >= 2)
        crew.staff({})

    assert crew.workers == {}
