"""The fleet in effect: the last good content of the fleet file."""

import asyncio
import logging
import time
from pathlib import Path

from autoscaler.errors import UserError
from autoscaler.fleet import Fleet, check_fleet, read_source
from autoscaler.model.timings import Timings

log = logging.getLogger(__name__)


class FleetSource:
    """A fleet that never changes."""

    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet
        self.loaded_at = time.time()
        self.problem: str | None = None
        """Why the file, as it is now, is not the fleet in effect."""

    async def watch(self, timings: Timings) -> None:
        await asyncio.Event().wait()


class FleetFile(FleetSource):
    def __init__(self, path: Path, *, needs_hub: bool) -> None:
        self._path, self._needs_hub = path, needs_hub
        content = read_source(path)
        self._content: bytes | None = content
        super().__init__(self._accept(content, None))

    async def watch(self, timings: Timings) -> None:
        """Compares content, as a ConfigMap's symlink swap need change no time or size."""
        previous: bytes | None = self._content
        while True:
            await asyncio.sleep(timings.reload)
            try:
                content = await asyncio.to_thread(read_source, self._path)
            except UserError as error:
                previous = self._content = None
                self._refuse(error)
                continue
            # Half of a file can be a valid fleet, so it must read the same twice.
            if content == previous != self._content:
                await self._reload(content)
            previous = content

    async def _reload(self, content: bytes) -> None:
        self._content = content
        try:
            self.fleet = await asyncio.to_thread(self._accept, content, self.fleet)
        except UserError as error:
            self._refuse(error)
        else:
            self.loaded_at, self.problem = time.time(), None
            log.info("reloaded %s", self._path)

    def _refuse(self, error: UserError) -> None:
        if str(error) != self.problem:
            self.problem = str(error)
            for line in self.problem.splitlines():
                log.error("keeping the last good fleet: %s", line)

    def _accept(self, content: bytes, current: Fleet | None) -> Fleet:
        report = check_fleet(content, str(self._path))
        fleet = report.require()
        if self._needs_hub and fleet.hub is None:
            raise UserError(
                f"{self._path} has no hub.url, where clusters reach this service. "
                "Add it, or run with --observe."
            )
        if current and fleet.github.url != current.github.url:
            raise UserError(
                f"{self._path} changes github.url, which the running runners depend on. "
                "Drain every cluster, then restart."
            )
        for warning in report.problems:
            log.warning("%s", warning)
        return fleet
