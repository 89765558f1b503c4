import asyncio

from autoscaler.service.runtime import tasks
from autoscaler.service.runtime.tasks import WorkerSet, supervise
from tests.support.programs import eventually


class Clumsy:
    """It fails inside a task group, at once or else as it is being stopped."""

    def __init__(self, failures):
        self.starts, self._failures = 0, failures

    async def run(self):
        await supervise({"loop": self._loop})

    async def _loop(self):
        self.starts += 1
        try:
            await asyncio.sleep(0 if self.starts <= self._failures else 600)
        finally:
            raise OSError("a surprise")


async def test_a_worker_is_restarted_after_a_failure_but_not_one_that_hides_its_dismissal(
    monkeypatch,
):
    monkeypatch.setattr(tasks, "_RESTART_SECONDS", 0)
    worker = Clumsy(failures=2)

    async with asyncio.timeout(30), asyncio.TaskGroup() as group:
        worker_set = WorkerSet(group, lambda name, spec: worker)
        worker_set.sync({"one": 1})
        await eventually(lambda: worker.starts == 3)
        worker_set.dismiss("one")

    assert worker.starts == 3
