"""The steps of Kargo's PromotionTask."""

import json
import os
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import jsonschema
import pytest

from autoscaler.gitops.hub import hub_parts
from autoscaler.gitops.promotion.steps import go_duration
from autoscaler.model.clusters import Phase
from autoscaler.sandbox import rig
from autoscaler.service.app import Listeners
from tests.gitops.promotion.rig import FOLLOWING, NEW, OLD, evaluate, of_kind, staged, steps
from tests.service.admin.test_rollouts import STAGED, deliver, work_until, working
from tests.support import helm
from tests.support.programs import eventually


@pytest.fixture
async def service(harness, monkeypatch):
    monkeypatch.setattr(rig, "Listeners", partial(Listeners, admin_token="a", read_token="reader"))
    monkeypatch.setattr(
        rig.aiohttp,
        "ClientSession",
        partial(rig.aiohttp.ClientSession, headers={"Authorization": "Bearer a"}),
    )
    async with harness(pools={"cpu": FOLLOWING}, **STAGED) as h:
        yield h


async def poll(h, pool="cpu", token="reader\n"):
    """One run of the `http` step, in which failure outranks success."""
    fleet = staged({pool: FOLLOWING}, promotion={"admin_url": h.service.admin.url})
    step = steps(fleet, pool, token=token)["http"]
    headers, query = ({e["name"]: e["value"] for e in step[k]} for k in ("headers", "queryParams"))
    request = h.service.session.request(step["method"], step["url"], headers=headers, params=query)
    async with request as answer:
        body = SimpleNamespace(**await answer.json())
    names = {"response": SimpleNamespace(status=answer.status, body=body)}
    passed, failed = (evaluate(step[f"{k}Expression"], names) for k in ("success", "failure"))
    if failed:
        return "Failed", evaluate(step["errorExpression"], names)
    if passed:
        return "Succeeded", evaluate(step["outputs"][0]["fromExpression"], names)
    return "Running", answer.status


async def ending(h):
    async def ended():
        outcome = await poll(h)
        return outcome[0] != "Running" and outcome

    return await eventually(ended)


async def test_the_step_waits_for_the_image_and_its_jobs_and_then_succeeds(service):
    await working(service, OLD)
    await service.succeed(service.queue(3))
    assert await poll(service) == ("Running", 200)
    await service.settle()
    await working(service, NEW)
    assert await poll(service) == ("Running", 200)
    await service.succeed(service.queue(2))

    assert (await ending(service))[0] == "Succeeded"


async def test_the_step_fails_with_the_services_reason(service):
    cluster = await working(service, OLD)
    cluster.image_fates[NEW] = Phase.OUTDATED
    await deliver(service, NEW)

    async def ended():
        return (await poll(service))[0] != "Running"

    await work_until(service, ended)  # GitHub's first refusal may be a mistake
    status, message = await ending(service)

    assert (status, message.startswith("on canary, ")) == ("Failed", True)


async def test_a_wrong_token_fails_it_and_a_pool_that_is_not_loaded_yet_does_not(service):
    status, message = await poll(service, token="wrong")

    assert (status, "autoscaler-read-token" in message) == ("Failed", True)
    assert await poll(service, pool="new") == ("Running", 404)


def test_the_url_is_that_of_the_charts_admin_service(tmp_path):
    fleet = staged(hub={"namespace": "ci"})
    [part] = (p for p in hub_parts(fleet, {"fleet.yaml": "{}"}) if p.name == "autoscaler")
    for path, text in part.chart.files.items():
        (tmp_path / "chart" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "chart" / path).write_text(text)
    made = helm.template(tmp_path, tmp_path / "chart", part.chart.values, "ci", part.chart.release)

    [address] = (
        f"{item['metadata']['name']}.{part.namespace}.svc:{port['port']}"
        for item in made
        if item["kind"] == "Service"
        for port in item["spec"]["ports"]
        if port["name"] == "admin"
    )
    assert steps(fleet)["http"]["url"] == f"http://{address}/api/v1/verification"
    assert "AUTOSCALER_READ_TOKEN" in json.dumps(made)


def test_the_operators_text_stays_text():
    branch = "${{secret('kargo-git').password}}${%1%}"
    fleet = staged({"2404": FOLLOWING}, {"a": {}}, promotion={"stages": "1"})
    fleet = fleet.model_copy(update={"gitops": fleet.gitops.model_copy(update={"branch": branch})})
    settings = steps(fleet, "2404", "1")

    assert settings["git-clone"]["checkout"][0]["branch"] == branch
    assert [each["value"] for each in settings["http"]["queryParams"]] == ["2404", "1", NEW]


@pytest.mark.parametrize(
    ("seconds", "text"), [(60, "1m0s"), (3599.6, "1h0m0s"), (90061, "25h1m1s")]
)
def test_durations_are_spelt_as_go_spells_them(seconds, text):
    assert go_duration(seconds) == text


@pytest.mark.parametrize("policy", [{"semver": "^2"}, {"digest_of": "latest"}])
def test_every_setting_fits_kargos_own_schemas(policy):
    source = os.environ.get("AUTOSCALER_TEST_KARGO_SOURCE") or pytest.skip(
        "set AUTOSCALER_TEST_KARGO_SOURCE to a checkout of Kargo"
    )

    def check(settings, file):
        [schema] = Path(source).glob(f"pkg/**/schemas/{file}")
        jsonschema.validate(settings, json.loads(schema.read_text()))

    fleet = staged({"2404": FOLLOWING | {"image_policy": policy}})
    for stage in ("canary", "production"):
        for kind, settings in steps(fleet, "2404", stage).items():
            check(settings, f"{kind}-config.json")
    [warehouse] = of_kind(fleet, "Warehouse")
    check(warehouse["spec"]["subscriptions"][0]["image"], "image.json")
