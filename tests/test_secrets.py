"""No secret reaches a log, an error, a metric, a page or a backup."""

import asyncio
import base64
import gzip
import json
import os
from contextlib import AsyncExitStack

import aiohttp
import pytest

from autoscaler.fleet import load_fleet
from autoscaler.telemetry.logs import REDACTED
from tests.support.control_plane import fresh_namespace, write_kubeconfig
from tests.support.fleets import fleet_data
from tests.support.harness import delivery, signed
from tests.support.processes import AUTOSCALER, Serve, autoscaler
from tests.support.programs import eventually, spawn
from tests.support.stand_ins import stand_ins

HUSH = "hush-7f3a9c1e"  # part of every secret that a test can choose
ROUTES = "", "metrics", "api/v1/status", "api/v1/runners", "api/v1/audit", "api/v1/credits/audit"


def leaks(text, secrets=()):
    """The log's last guard must have had nothing to catch, too."""
    wanted = [HUSH, REDACTED, *secrets]
    return [line for line in text.splitlines() if any(secret in line for secret in wanted)]


async def run(*arguments, env):
    done = await asyncio.to_thread(autoscaler, *arguments, env=env)
    return done.stdout + done.stderr


async def test_through_successes_and_failures(plane, github, valkey, tmp_path):
    namespace, app, said = fresh_namespace(), github.tokens.app, []
    github.hook.secret = f"webhook-{HUSH}"
    valkey.client.config_set("requirepass", f"redis-{HUSH}")
    env = {
        "AUTOSCALER_REDIS_URL": valkey.url.replace("//", f"//:redis-{HUSH}@"),
        "AUTOSCALER_WEBHOOK_SECRET": github.hook.secret,
        "AUTOSCALER_ADMIN_TOKEN": f"admin-{HUSH}",
        "AUTOSCALER_GITHUB_APP_ID": app.app_id,
        "AUTOSCALER_GITHUB_APP_PRIVATE_KEY": app.private_key,
    }
    serve = Serve(tmp_path, env)
    env["AUTOSCALER_SERVER"], github.hook.url = serve.admin_url, f"{serve.url}/webhook"
    clusters = {name: {"namespace": namespace} for name in ("good", "refusing")}
    fleet = fleet_data(clusters, github={"url": github.url}, hub={"url": serve.url})
    serve.fleet.write_text(json.dumps(fleet))
    user = plane.install(load_fleet(serve.fleet), "good")
    users = {"good": (plane, user), "refusing": (plane, {"token": f"kube-{HUSH}"})}
    env["KUBECONFIG"] = write_kubeconfig(tmp_path / "kubeconfig", users)

    async def call(url, method="GET", token=f"admin-{HUSH}", **request):
        request.setdefault("headers", {"Authorization": f"Bearer {token}"})
        try:
            async with session.request(method, url, **request) as response:
                said.append(await response.text())
                return response.ok
        except aiohttp.ClientConnectionError:
            return False

    async def look_everywhere():
        for route in (*ROUTES, f"api/v1/jobs/{job.id}", f"api/v1/jobs/{job.id}/explanation"):
            await call(f"{serve.admin_url}/{route}")

    async with AsyncExitStack() as stack:
        session = await stack.enter_async_context(aiohttp.ClientSession())
        await stack.enter_async_context(stand_ins(plane, namespace, github.world.work))
        addresses = "--listen", serve.url[7:], "--admin-listen", serve.admin_url[7:]
        command = [*AUTOSCALER, "serve", serve.fleet, *addresses, "--verbose"]
        process = stack.enter_context(spawn(command, serve.log, env=os.environ | env))
        stack.callback(process.kill)
        await eventually(lambda: github.world.scale_sets)
        job = github.world.queue_job(["cpu"], 600)
        await eventually(lambda: job.runner)
        in_cluster = [
            base64.b64decode(value).decode()
            for secret in plane.items(namespace, "secrets")
            for name, value in secret["data"].items()
            if name in ("github_token", "jitToken")
        ]
        signing_keys = [
            json.loads(valkey.client.get(name))["signing_key"]
            for name in valkey.client.keys("autoscaler:gateway:pass:*")
        ]

        await look_everywhere()
        await call(serve.admin_url, token=f"wrong-{HUSH}")
        await call(f"{serve.url}/webhook", "POST", **signed(f"wrong-{HUSH}", delivery()))
        for token in f"wrong-{HUSH}", *in_cluster:
            await call(f"{serve.url}/api/v3/actions/runner-registration", "POST", token)
        said += await asyncio.gather(
            run("doctor", serve.fleet, "--json", env=env),
            run("status", env=env),
            run("explain", job.id, env=env | {"AUTOSCALER_ADMIN_TOKEN": f"wrong-{HUSH}"}),
            run("backup", tmp_path / "backup.gz", env=env),
        )
        said.append(gzip.decompress((tmp_path / "backup.gz").read_bytes()).decode())

        github.quirks.outage_status = 401
        await eventually(lambda: "401" in serve.log.read_text().rpartition("gateway")[2])
        await look_everywhere()
        valkey.kill()
        await call(f"{serve.url}/webhook", "POST", **signed(github.hook.secret, delivery()))
        await look_everywhere()
        process.terminate()
        await eventually(lambda: process.poll() is not None)

    text = "\n".join([*said, serve.log.read_text()])
    assert (len(in_cluster), len(signing_keys)) == (2, 1)
    assert job.runner.name in text
    key_lines = app.private_key.splitlines()[1:-2]
    secrets = [user["token"], *in_cluster, *signing_keys, *key_lines, *github.tokens._issued]
    assert leaks(text, secrets) == []


MISTAKES = {
    "wrong passwords": {"REDIS_URL": "redis://:{hush}@{redis}/0", "GITHUB_TOKEN": "{hush}"},
    "slash in a password": {"REDIS_URL": "redis://:{hush}/x@{redis}/0", "GITHUB_TOKEN": "{hush}"},
    "bare password": {"REDIS_URL": "{hush}", "GITHUB_TOKEN": "{hush}"},
    "two lines": {"GITHUB_TOKEN": "{hush}\n{hush}"},
    "secret for a path": {"GITHUB_TOKEN_FILE": "{hush}"},
    "broken key": {"GITHUB_APP_ID": "1", "GITHUB_APP_PRIVATE_KEY": "-----BEGIN {hush}"},
}


@pytest.mark.parametrize("mistake", MISTAKES)
async def test_a_mistaken_secret_is_not_echoed(github, valkey, tmp_path, mistake):
    values = {"hush": HUSH, "redis": valkey.url.split("/")[2]}
    env = {f"AUTOSCALER_{name}": text.format(**values) for name, text in MISTAKES[mistake].items()}
    env |= {"AUTOSCALER_WEBHOOK_SECRET": HUSH, "KUBECONFIG": str(tmp_path / "kubeconfig")}
    (tmp_path / "kubeconfig").write_text(f"users: [{{user: {{token: {HUSH}")
    fleet = fleet_data(github={"url": github.url}, hub={"url": "http://127.0.0.1"})
    (path := tmp_path / "fleet.yaml").write_text(json.dumps(fleet))
    addresses = "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"

    doctor, serve = await asyncio.gather(
        run("doctor", path, env=env),
        run("serve", path, *addresses, "--data-dir", tmp_path / "data", env=env),
    )

    assert ("failed" in doctor, "error: " in serve) == (True, True)
    assert leaks(doctor + serve) == []


async def test_an_admin_token_that_is_no_header_is_not_echoed(github):
    env = {"AUTOSCALER_ADMIN_TOKEN": f"{HUSH}\n{HUSH}"}
    said = await run("status", "--server", github.url.rpartition("/")[0], env=env)

    assert ("error: " in said, leaks(said)) == (True, [])
