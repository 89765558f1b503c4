"""`autoscaler serve`, real Valkey and three real control planes. GitHub and ARC are stand-ins."""

import asyncio
import json
from collections import Counter
from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta
from fractions import Fraction

import pytest

from autoscaler.fleet import load_fleet
from autoscaler.model.money import cost
from tests.support.control_plane import fresh_namespace, write_kubeconfig
from tests.support.fleets import GPU, fleet_data, grant
from tests.support.harness import delivery, signed
from tests.support.processes import Serve
from tests.support.programs import SHARED, eventually
from tests.support.stand_ins import stand_ins

POOLS = {
    "linux.2xlarge": {"resources": {"cpu": 8, "memory": "16Gi"}, "labels": ["self-hosted", "k8s"]},
    "Linux_4xlarge": {"resources": {"cpu": 16, "memory": "32Gi"}},
    "linux.gpu.1": {"resources": {"cpu": 16, GPU: 1}},
}
PRICES = {"aws": ["0.34", "0.68", "1.62"], "gcp": ["0.31", "0.6", "1.45"], "azure": [1, 2, "3.333"]}
# Operator weight x credit: 1 x 50,000, 3 x 10,000 and 0.5 x 40,000.
FUNDING = {"aws": (1, 50_000), "gcp": (3, 10_000), "azure": (0.5, 40_000)}
SHARES = {"aws": 0.5, "gcp": 0.3, "azure": 0.2}
AWAITING_APPROVAL = 12877621891
BILLED_AFTER_A_JOB = 30  # seconds at most, as docs/concepts/credits.md promises


def three_clouds(namespace, github, hub):
    today = datetime.now(UTC).date()
    period = str(today - timedelta(days=1)), str(today + timedelta(days=90))
    clusters = {
        name: {
            "provider": name,
            "account": name,
            "weight": weight,
            "namespace": namespace,
            "pools": {p: {"price_per_hour": n} for p, n in zip(POOLS, PRICES[name], strict=True)},
        }
        for name, (weight, _) in FUNDING.items()
    }
    return fleet_data(
        clusters,
        POOLS,
        accounts={name: {"grants": [grant(n, *period)]} for name, (_, n) in FUNDING.items()},
        github={"url": github.url},
        hub={"url": hub},
        scheduling={"strategy": "proportional", "idle_timeout": "3s"},
    )


def example_deliveries():
    if (folder := SHARED / "data/webhooks").is_dir():
        return [(path.name.split(".")[0], path.read_bytes()) for path in sorted(folder.iterdir())]
    waiting = delivery("waiting", AWAITING_APPROVAL, ["self-hosted", "k8s"])
    return [("ping", {"zen": "Keep it simple."}), ("workflow_job", waiting)]


async def test_300_jobs_follow_the_weights_and_are_billed_exactly(
    planes, github, valkey, store, tmp_path
):
    app, namespace = github.tokens.app, fresh_namespace()
    planes = dict(zip(FUNDING, planes.get(3), strict=True))
    serve = Serve(
        tmp_path,
        {
            "AUTOSCALER_REDIS_URL": valkey.url,
            "AUTOSCALER_WEBHOOK_SECRET": github.hook.secret,
            "AUTOSCALER_GITHUB_APP_ID": app.app_id,
            "AUTOSCALER_GITHUB_APP_PRIVATE_KEY": app.private_key,
        },
    )
    serve.fleet.write_text(json.dumps(three_clouds(namespace, github, serve.url)))
    fleet = load_fleet(serve.fleet)
    users = {name: (plane, plane.install(fleet, name)) for name, plane in planes.items()}
    serve.env["KUBECONFIG"] = write_kubeconfig(tmp_path / "kubeconfig", users)
    github.hook.url = f"{serve.url}/webhook"

    async with AsyncExitStack() as stack:
        clusters = {
            name: await stack.enter_async_context(stand_ins(plane, namespace, github.world.work))
            for name, plane in planes.items()
        }
        await stack.enter_async_context(serve.running())

        for event, body in example_deliveries():
            assert await serve.deliver(**signed(github.hook.secret, body, event)) == 200
        explained = await serve.get(f"jobs/{AWAITING_APPROVAL}/explanation")
        assert (explained["state"], explained["pool"]) == ("waiting", "linux.2xlarge")
        assert await serve.get("runners") == {"runners": []}

        jobs = []
        for number in range(300):
            jobs.append(github.world.queue_job([list(POOLS)[number % 3]], seconds=2))
            await asyncio.sleep(0.05)
        await eventually(lambda: all(job.conclusion for job in jobs), seconds=200)

        async def all_gone():
            return {r["state"] for r in (await serve.get("runners"))["runners"]} == {"gone"}

        await eventually(all_gone)
        await eventually(
            lambda: not any(c.pods.items or c.runners.items for c in clusters.values())
        )
        reports = [await serve.get(f"jobs/{job.id}") for job in jobs]
        status = await serve.get("status")

    # Every job completed, and the service knows where.
    lifetimes = {name: cluster.runners.lifetimes for name, cluster in clusters.items()}
    assert {job.conclusion for job in jobs} == {"success"}
    for job, report in zip(jobs, reports, strict=True):
        assert report["state"] == "completed"
        assert job.runner.name in lifetimes[report["cluster"]]

    # The API servers' own watches saw the weighted shares.
    created = sum(map(len, lifetimes.values()))
    shares = {name: len(seen) / created for name, seen in lifetimes.items()}
    assert shares == pytest.approx(SHARES, abs=0.05)

    # Nothing is left behind, and a clean stop closes the sessions.
    assert serve.process.returncode == 0
    assert not github.world.runners
    assert [s.session_id for s in github.world.scale_sets.values()] == [None] * 3
    for plane in planes.values():
        assert plane.items(namespace, "ephemeralrunners") == plane.items(namespace, "pods") == []
        secrets = [secret["metadata"]["name"] for secret in plane.items(namespace, "secrets")]
        assert secrets == ["autoscaler-gateway"]

    # The ledger is exactly lifetimes times prices, and the lifetimes are the API servers'.
    stored = await store.records.load()
    assert {r.name for r in stored.runners} == {n for seen in lifetimes.values() for n in seen}
    due, ledger, billed_seconds = Counter(), Counter(), 0
    for runner in stored.runners:
        price = Fraction(PRICES[runner.cluster][list(POOLS).index(runner.pool)])
        milliseconds = round(runner.ended_at * 1000) - round(runner.placed_at * 1000)
        due[runner.cluster] += price * milliseconds / 3_600_000
        billed_seconds += milliseconds / 1000
        assert runner.placed_at <= lifetimes[runner.cluster][runner.name][0]
    for meter, milliseconds in stored.charges.items():
        ledger[meter.account] += cost(meter.price_per_hour, milliseconds)
    assert ledger == due
    assert {a["name"]: a["charged"] for a in status["accounts"]} == pytest.approx(due, abs=1e-6)
    # On a busy machine the stand-in for ARC may remove a runner after its bill has stopped.
    bill_stops = {job.runner.name: job.completed_at + BILLED_AFTER_A_JOB for job in jobs}
    watched_seconds = sum(
        min(end, bill_stops.get(name, end)) - start
        for seen in lifetimes.values()
        for name, (start, end) in seen.items()
    )
    assert billed_seconds == pytest.approx(watched_seconds, rel=0.1)
    print(
        f"{created} runners, shares {shares}, billed/watched {billed_seconds / watched_seconds:.3f}"
    )
