"""The commands as people run them."""

import asyncio
import json
from pathlib import Path

import pytest

from tests.support.fleets import fleet_data
from tests.support.harness import delivery, signed
from tests.support.processes import Serve, autoscaler
from tests.support.programs import program


@pytest.fixture(autouse=True)
def _valkey_on_path(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(program("valkey-server")).parent), prepend=":")


async def run(*arguments, **options):
    return await asyncio.to_thread(autoscaler, *arguments, **options)


async def test_from_a_running_private_server_to_a_stopped_one_to_an_outside_one(
    tmp_path, store, valkey
):
    serve = Serve(tmp_path, {"AUTOSCALER_WEBHOOK_SECRET": "s"}, "--observe")
    serve.fleet.write_text(json.dumps(fleet_data()))
    file, outside = tmp_path / "backup.gz", {"AUTOSCALER_REDIS_URL": valkey.url}
    async with serve.running():
        await serve.deliver(**signed("s", delivery()))
        assert "Saved" in (await run("backup", file, "--data-dir", tmp_path / "data")).stdout

    assert "credits set" in (await run("restore", file, "--data-dir", tmp_path / "new")).stdout
    again = await run("backup", file, "--data-dir", tmp_path / "new", "--json")
    restored = await run("restore", file, "--json", env=outside)
    refused = await run("restore", file, env=outside)

    assert json.loads(restored.stdout)["taken_at"] == json.loads(again.stdout)["taken_at"]
    assert (await store.jobs.get(1)).job.state == "queued"
    assert (refused.returncode, "--replace" in refused.stderr) == (2, True)


def test_mistakes_name_their_fix_and_create_nothing(tmp_path, valkey):
    folder, outside = tmp_path / "empty", {"AUTOSCALER_REDIS_URL": valkey.url}
    folder.mkdir()
    valkey.client.set("autoscaler:format", 3)

    def refusal(*arguments, env=None):
        done = autoscaler(*arguments, env=env, cwd=folder)
        assert (done.returncode, list(folder.iterdir())) == (2, [])
        return done.stderr

    assert "--data-dir" in refusal("backup", "b.gz")
    assert "cannot read b.gz" in refusal("restore", "b.gz")
    assert "cannot write" in refusal("backup", "absent/b.gz", env=outside)
    valkey.kill()
    assert "that Redis is up" in refusal("backup", "b.gz", env=outside)
