"""What the rendered network policy lets a job reach. These tests need a policy enforcer."""

import asyncio

import pytest

from tests.node.cluster import (
    API_ADDRESS,
    API_PORT,
    GITHUB_ADDRESS,
    HUB_ADDRESS,
    PRIVATE_ADDRESSES,
)
from tests.node.hooks import hooks_of
from tests.node.installation import with_job_pod
from tests.node.upstream import ENFORCER

pytestmark = pytest.mark.skipif(not ENFORCER, reason="AUTOSCALER_TEST_POLICY_ENFORCER is not set")

LISTED, UNLISTED = PRIVATE_ADDRESSES
MOCKS = {
    "github": (GITHUB_ADDRESS, 443),
    "public": (HUB_ADDRESS, 443),
    "listed": (LISTED, 443),
    "listed, another port": (LISTED, 8443),
    "unlisted": (UNLISTED, 443),
    "resolver": (UNLISTED, 53),
}
TARGETS = MOCKS | {"api server": (API_ADDRESS, API_PORT)}
ALLOW = [{"cidr": LISTED, "ports": [443]}]


@pytest.fixture(autouse=True)
async def _mock_servers(cluster):
    servers = [await asyncio.start_server(lambda _, w: w.close(), *at) for at in MOCKS.values()]
    yield
    for server in servers:
        server.close()


async def reached_by(container):
    dials = [
        f"timeout 5 bash -c ': </dev/tcp/{host}/{port}' 2>/dev/null && echo '<{name}>' &"
        for name, (host, port) in TARGETS.items()
    ]
    output = (await container.run("\n".join([*dials, "wait"]))).output
    return {name for name in TARGETS if f"<{name}>" in output}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        pytest.param({"skip": ["telemetry", "network_policy"]}, set(TARGETS), id="no policy"),
        pytest.param(
            {"network": {"allow": ALLOW}}, {"github", "public", "listed", "resolver"}, id="default"
        ),
        pytest.param(
            {"network": {"internet": False, "allow": [{"cidr": GITHUB_ADDRESS}]}},
            {"github", "resolver"},
            id="no internet",
        ),
    ],
)
async def test_a_job_reaches_only_what_the_fleet_allows(installed, settings, expected):
    async with installed(cluster=settings) as site:
        job = await site.start_job()
        await asyncio.sleep(5)  # an enforcer hears of a new pod only after it has started
        assert await reached_by(job.connection) == expected
        job.finish(True)
        assert (await site.outcome(job))["result"] == "success"


async def test_the_hooks_reach_the_api_server_and_the_jobs_pod_does_not(installed):
    async with installed(with_job_pod()) as site:
        job = await site.start_job()
        hooks = hooks_of(site, job.connection)
        assert (await hooks.prepare()).code == 0
        await asyncio.sleep(5)
        assert await reached_by(job.connection) == {"github", "public", "resolver", "api server"}
        assert await reached_by(hooks) == {"github", "public", "resolver"}
        job.finish(True)
        assert (await site.outcome(job))["result"] == "success"
