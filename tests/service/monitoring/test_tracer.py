import asyncio
import re
import time

import aiohttp

from autoscaler.sandbox import rig
from autoscaler.sandbox.github.payloads import iso
from autoscaler.service.app import Listeners, Service
from autoscaler.service.config.fleet_file import FleetSource
from autoscaler.service.config.settings import Address
from autoscaler.service.runtime.tasks import background
from autoscaler.telemetry.spans import ids_of
from tests.support.fleets import make_fleet
from tests.support.harness import FAST, delivery, signed
from tests.support.otlp import attributes
from tests.support.programs import eventually

ANY_PORT = Address(rig.LOOPBACK, 0)


async def trace_of(sink, job_id):
    """Its spans by name. The root ends last, so the others have come when it has."""

    def spans():
        wanted = ids_of(job_id).trace.to_bytes(16)
        found = {span.name: span for span in sink.spans if span.trace_id == wanted}
        return found if "job" in found else None

    return await eventually(spans)


async def test_a_job_is_one_trace_with_its_logs_linked(harness, sink):
    async with harness({"a": {"provider": "aws", "region": "us-east-1"}}) as h:
        [job] = h.queue(seconds=1.1)
        spans = await trace_of(sink, job.id)

    root, names = spans["job"], {span.span_id: name for name, span in spans.items()}
    assert {name: names.get(span.parent_span_id) for name, span in spans.items()} == {
        "job": None,
        **dict.fromkeys(("queued", "placed", "pod start", "run"), "job"),
        **dict.fromkeys(("Set up job", "Run", "Complete job"), "run"),
    }
    for span in spans.values():
        assert root.start_time_unix_nano <= span.start_time_unix_nano <= span.end_time_unix_nano
        assert span.end_time_unix_nano <= root.end_time_unix_nano
    assert root.end_time_unix_nano - root.start_time_unix_nano >= 10**9
    assert (
        attributes(root).items()
        >= {
            "cicd.pipeline.task.name": job.name,
            "cicd.pipeline.task.run.result": "success",
            "cloud.provider": "aws",
            "cloud.region": "us-east-1",
            "k8s.cluster.name": "a",
            "k8s.pod.name": job.runner.name,
        }.items()
    )
    linked = [line for line in sink.logs if line.trace_id == root.trace_id]
    assert [(line.body.string_value, line.span_id) for line in linked] == [
        (f"job {job.id} started on {job.runner.name}", root.span_id),
        (f"job {job.id} ended on {job.runner.name}: success", root.span_id),
    ]


async def test_webhooks_that_come_again_repeat_no_trace_and_no_count(harness, sink):
    async with harness() as h:
        [job] = h.queue()
        await trace_of(sink, job.id)
        await h.restart()
        for action in "in_progress", "completed":
            again = delivery(action, job.id, runner_name=job.runner.name, conclusion="success")
            assert await h.deliver(**signed(h.github.hook.secret, again)) == 200
        [later] = h.queue()
        await trace_of(sink, later.id)

    assert [span.name for span in sink.spans].count("job") == 2
    assert [line.body.string_value.split()[2] for line in sink.logs if line.trace_id] == [
        "started",
        "ended",
    ] * 2


async def test_a_job_that_is_cancelled_in_the_queue_has_only_waited(harness, sink):
    async with harness({"a": {"cordoned": True}}) as h:
        [job] = h.queue()
        h.world.cancel(job)
        spans = await trace_of(sink, job.id)

    assert spans.keys() == {"job", "queued"}
    assert attributes(spans["job"])["cicd.pipeline.task.run.result"] == "cancellation"
    assert not spans["job"].status.code


async def test_an_observer_measures_each_job_once_however_its_webhooks_come(store):
    listeners = Listeners(ANY_PORT, ANY_PORT, lambda target: ["secret"])
    service = Service(FleetSource(make_fleet()), store, None, listeners, FAST)
    now = time.time()
    ran = {"runner_name": "theirs", "created_at": iso(now - 90), "started_at": iso(now - 60)}
    ended = ran | {"completed_at": iso(now), "conclusion": "success"}
    reports = {"queued": {}, "in_progress": ran, "completed": ended}
    orders = [list(reports), ["completed"], ["completed", "in_progress", "completed"]]
    async with (
        service.listening() as (public, admin),
        background({"service": service.run}),
        aiohttp.ClientSession() as session,
    ):
        await eventually(lambda: service.leader and service.leader.plan)

        async def measured(count):
            async with session.get(f"{admin.url}/metrics") as response:
                text = await response.text()
            return text if f'job_wait_seconds_count{{pool="cpu"}} {count}' in text else None

        for number, order in enumerate([*orders, ["completed"]], 1):
            for action in order:
                request = signed("secret", delivery(action, number, **reports[action]))
                await session.post(f"{public.url}/webhook", **request)
                await asyncio.sleep(FAST.tick * 2)
        text = await eventually(lambda: measured(4))

    assert 'autoscaler_job_wait_seconds_sum{pool="cpu"} 120.0' in text
    assert re.search(r"autoscaler_job_duration_seconds_sum\{.*\} 240.0", text)
