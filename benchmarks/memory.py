"""The memory of a real `serve` process with 100 clusters, 200 pools and 10,000 runners.

Each cluster is a namespace of one real API server, with a connection and watches of its own. There
is no ARC, so the runners have objects and no pods, and their jobs stay queued.
"""

import argparse
import asyncio
import json
import re
import sys
from pathlib import Path
from typing import Any

from autoscaler.fleet import load_fleet
from autoscaler.manifests import cluster_manifests
from benchmarks.scheduling import large_fleet
from benchmarks.stage import Stage, stage

PATIENCE_SECONDS = 1200
AHEAD = 1000
"""Jobs at a time, as one API server stands in for a hundred."""
_PATHS = {"Namespace": "/api/v1/namespaces", "PodTemplate": "/api/v1/namespaces/{}/podtemplates"}


def install(on: Stage) -> list[str]:
    """Returns the pools."""
    (plane,), data = on.planes, large_fleet()
    data["github"]["url"], data["hub"] = on.github.url, {"url": on.serve.url}
    data["scheduling"] = {"registration_timeout": "1h", "start_timeout": "1h"}
    for name, cluster in data["clusters"].items():
        cluster |= {"namespace": name, "context": "admin"}
    on.serve.fleet.write_text(json.dumps(data))
    fleet = load_fleet(on.serve.fleet)
    for name in fleet.clusters:
        for item in cluster_manifests(fleet, name):
            if item["kind"] == "PodTemplate" or (item["kind"], item["metadata"]["name"]) == (
                "Namespace",
                name,
            ):
                plane.call("POST", _PATHS[item["kind"]].format(name), item)
    on.serve.env["KUBECONFIG"] = str(plane.kubeconfig)
    return list(fleet.pools)


def megabytes(pid: int, field: str) -> float:
    found = re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    assert found
    return int(found[1]) * 1024 / 1e6


async def created(on: Stage) -> int:
    status: Any = await on.serve.get("status")
    return sum(pool["runners"]["starting"] for pool in status["pools"]) if status else 0


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runners", type=int, default=10_000)
    runners = parser.parse_args().runners
    async with stage(1) as on, asyncio.timeout(PATIENCE_SECONDS):
        print("applying the templates", file=sys.stderr)
        pools = await asyncio.to_thread(install, on)
        await on.start_serving()
        while not all(c["reachable"] for c in (await on.serve.get("status"))["clusters"]):
            await asyncio.sleep(5)
        idle = megabytes(on.serve.process.pid, "VmRSS")
        queued = 0
        while (count := await created(on)) < runners:
            print(
                f"{count} runners, {megabytes(on.serve.process.pid, 'VmRSS'):.0f} MB",
                file=sys.stderr,
            )
            while queued < min(count + AHEAD, runners * 1.01):  # a few find no room
                on.github.world.queue_job([pools[queued % len(pools)]], 3600)
                queued += 1
            await asyncio.sleep(5)
        full, peak = (megabytes(on.serve.process.pid, field) for field in ("VmRSS", "VmHWM"))
    print(
        f"resident: {idle:.0f} MB with no runner, {full:.0f} MB with {count}, {peak:.0f} MB at most"
    )


if __name__ == "__main__":
    asyncio.run(main())
