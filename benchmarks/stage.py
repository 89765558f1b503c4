"""Real control planes, Valkey and `serve` around a simulated GitHub, all on loopback."""

import io
import json
import os
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from autoscaler.fleet import load_fleet
from autoscaler.sandbox.github import Quirks, SimulatedGitHub, simulated_github
from tests.support.control_plane import ControlPlanes, write_kubeconfig
from tests.support.fleets import fleet_data
from tests.support.processes import Serve
from tests.support.programs import eventually
from tests.support.valkey import Valkey

NAMESPACE, POOL = "runners", "cpu"
NO_LIMIT = 10**6


@dataclass(frozen=True)
class Stage:
    folder: Path
    github: SimulatedGitHub
    planes: list[Any]
    serve: Any
    stack: AsyncExitStack
    """Closed before the servers stop."""

    async def start_serving(self) -> None:
        self.github.hook.url = f"{self.serve.url}/webhook"
        await self.stack.enter_async_context(self.serve.running())

        async def ready() -> bool:
            status = await self.serve.get("status")
            return bool(status["pools"] and status["pools"][0]["listening"])

        await eventually(ready, 180)


@asynccontextmanager
async def stage(clusters: int) -> AsyncIterator[Stage]:
    """Each cluster has what `render` prints. The programs' logs show only after a failure."""
    for name in list(os.environ):  # nothing may reach a developer's own Redis or GitHub
        if name.startswith("AUTOSCALER_") and not name.startswith("AUTOSCALER_TEST_"):
            del os.environ[name]
    logs = io.StringIO()
    try:
        async with AsyncExitStack() as stack:
            stack.enter_context(redirect_stdout(logs))
            yield await _set_up(stack, clusters)
    except Exception:
        sys.stderr.write(logs.getvalue())
        raise


async def _set_up(stack: AsyncExitStack, clusters: int) -> Stage:
    folder = Path(stack.enter_context(TemporaryDirectory()))
    control, valkey = ControlPlanes(folder), Valkey(folder)
    stack.callback(control.stop)
    valkey.start()
    stack.callback(valkey.kill)
    planes = {f"c{number}": plane for number, plane in enumerate(control.get(clusters))}
    github = await stack.enter_async_context(simulated_github(Quirks(registration_limit=NO_LIMIT)))
    env = {
        "AUTOSCALER_REDIS_URL": valkey.url,
        "AUTOSCALER_WEBHOOK_SECRET": github.hook.secret,
        "AUTOSCALER_GITHUB_TOKEN": github.tokens.personal.token,
    }
    serve = Serve(folder, env)
    data = fleet_data(
        {name: {"namespace": NAMESPACE} for name in planes},
        {POOL: {}},
        github={"url": github.url, "registrations_per_5_minutes": NO_LIMIT},
        hub={"url": serve.url},
    )
    serve.fleet.write_text(json.dumps(data))
    fleet = load_fleet(serve.fleet)
    users = {name: (plane, plane.install(fleet, name)) for name, plane in planes.items()}
    serve.env["KUBECONFIG"] = write_kubeconfig(folder / "kubeconfig", users)
    return Stage(folder, github, list(planes.values()), serve, stack)
