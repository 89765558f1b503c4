"""Who may do what. Signing calls nobody, so no bucket is needed."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from autoscaler.store import artifacts
from tests.support.artifact_jobs import TIMINGS, jobs_in
from tests.support.programs import eventually

SUM = "0" * 64
BUCKETS = {"a": {"url": "s3://ci/prefix", "endpoint": "https://s3.invalid"}}


@pytest.fixture
def fleet(harness, monkeypatch):
    monkeypatch.setenv("AUTOSCALER_BUCKET_A_ACCESS_KEY_ID", "id")
    monkeypatch.setenv("AUTOSCALER_BUCKET_A_SECRET_ACCESS_KEY", "secret")

    @asynccontextmanager
    async def fleet(pool=None, **settings):
        cluster = {"provider": "aws", "region": "us-east-1", "image_mirror": "mirror.example/ghcr"}
        settings = {"buckets": BUCKETS} | settings
        async with harness(
            {"a": cluster}, {"a": pool or {}}, timings=TIMINGS, artifacts=settings
        ) as h:
            yield h

    return fleet


async def once(h, token, step, **body):
    url, headers = f"{h.hub.url}/artifacts/v1/{step}", {"Authorization": f"Bearer {token}"}
    async with h.service.session.post(url, json={"name": "x"} | body, headers=headers) as reply:
        return reply.status, await reply.json()


async def call(h, job, step, **body):
    async def known():
        answer = await once(h, job.variables["FLEET_ARTIFACT_TOKEN"], step, **body)
        return answer[0] != 425 and answer

    return await eventually(known)


async def upload(h, job, name="x", size=10, checksum=SUM):
    status, begun = await call(h, job, "begin", name=name)
    if status != 200:
        return status, begun
    status, _ = await call(
        h, job, "seal", name=name, copy=begun["copy"], size=size, checksums=[checksum]
    )
    return status, begun["copy"]


async def test_every_runner_gets_the_same_variables(fleet, harness):
    async with fleet() as h:
        [full] = await jobs_in(h, "a")
    async with harness({"lab": {}}, {"lab": {}}) as h:
        [plain] = await jobs_in(h, "lab")

    assert full.variables.keys() == plain.variables.keys()
    assert list(full.variables.values())[:4] == ["aws", "us-east-1", "a", "mirror.example/ghcr"]
    assert list(plain.variables.values()) == ["byo", "", "lab", "ghcr.io", "", ""]


async def test_a_token_works_only_while_its_runner_holds_a_job(fleet):
    async with fleet({"min_idle": 1}) as h:
        [idle] = await h.runners_become(1, state="idle")
        token = h.clusters["a"].variables_of(idle["name"])["FLEET_ARTIFACT_TOKEN"]
        assert (await once(h, token, "begin"))[0] == 425

        [job] = await jobs_in(h, "a")
        await h.restart()
        assert (await upload(h, job))[0] == 200
        for forged in ("", "é.x", f"{idle['name']}.{SUM}", f"other.{token.partition('.')[2]}"):
            assert (await once(h, forged, "locate"))[0] == 401

        h.world.cancel(job.job)

        async def dead():
            return (await once(h, token, "locate"))[0] == 401

        await eventually(dead)


async def test_a_revoked_clusters_tokens_die_at_once(fleet):
    async with fleet() as h:
        [job] = await jobs_in(h, "a")
        await upload(h, job)

        await h.post("clusters/a/revoke")

        assert (await call(h, job, "locate"))[0] == 401


async def test_another_run_or_repository_neither_sees_nor_touches_it(fleet):
    async with fleet() as h:
        [own], [other_run] = await jobs_in(h, "a"), await jobs_in(h, "a", run_id=8)
        [other_repository] = await jobs_in(h, "a", repository="example-org/other")
        _, copy = await upload(h, own)

        for other in (other_run, other_repository):
            assert (await call(h, other, "locate"))[0] == 404
            assert (await upload(h, other, checksum="1" * 64))[0] == 200
            for method, refusal in (("GET", 410), ("PUT", 409)):
                assert (await call(h, other, "sign", copy=copy, part=0, method=method))[
                    0
                ] == refusal
        assert (await call(h, own, "locate"))[1]["checksums"] == [SUM]


async def test_not_even_its_uploader_can_change_it_but_a_later_attempt_starts_afresh(fleet):
    async with fleet() as h:
        [job] = await jobs_in(h, "a")
        _, copy = await upload(h, job)

        assert (await call(h, job, "sign", copy=copy, part=0, method="PUT"))[0] == 409
        assert (await upload(h, job))[0] == 409
        await call(h, job, "seal", copy=copy, size=11, checksums=["1" * 64])
        found = (await call(h, job, "locate"))[1]
        assert (found["size"], found["checksums"]) == (10, [SUM])

        [again] = await jobs_in(h, "a", attempt=2)
        assert (await upload(h, again, checksum="2" * 64))[0] == 200
        assert (await call(h, again, "locate"))[1]["checksums"] == ["2" * 64]


async def test_of_jobs_that_begin_one_name_at_once_one_wins(fleet):
    async with fleet() as h:
        answers = await asyncio.gather(*(upload(h, job) for job in await jobs_in(h, "a", 8)))

        assert sorted(status for status, _ in answers) == [200] + [409] * 7


async def test_an_entry_expires_and_leaves_nothing_in_redis(fleet, valkey):
    async with fleet(retention="2s") as h:
        [job] = await jobs_in(h, "a")
        await upload(h, job)
        assert valkey.client.keys("autoscaler:artifacts:*")

        await eventually(lambda: not valkey.client.keys("autoscaler:artifacts:*"))

        assert "has expired" in (await call(h, job, "locate"))[1]["error"]


async def test_a_run_is_held_to_its_limits(fleet, monkeypatch):
    monkeypatch.setattr(artifacts, "MAX_PER_RUN", 2)
    async with fleet(max_per_run="40Mi") as h:
        [job] = await jobs_in(h, "a")
        assert (await upload(h, job, "one", 30 * 2**20))[0] == 200

        status, copy = await upload(h, job, "two", 30 * 2**20)
        assert status == 413
        assert (await call(h, job, "sign", name="two", copy=copy, part=2, method="PUT"))[0] == 413
        assert (await upload(h, job, "three"))[0] == 413


@pytest.mark.parametrize("name", ["", "a\nb", "\ud800", "x" * 201, 7])
async def test_a_bad_name_is_refused(fleet, name):
    async with fleet() as h:
        [job] = await jobs_in(h, "a")

        assert (await call(h, job, "begin", name=name))[0] == 400
