"""No duration or count that `validate` accepts without a warning stops every job."""

import json

import pytest

from autoscaler.fleet import Cluster, Pool, check_fleet
from autoscaler.fleet.schema.clusters import Offer
from autoscaler.fleet.schema.fleet import Probation, Scheduling
from autoscaler.fleet.schema.github import GitHub
from autoscaler.fleet.schema.health import Health
from tests.support.fleets import fleet_data
from tests.support.snapshots import VirtualFleet

PLACES = {
    Scheduling: lambda keys: {"scheduling": keys},
    GitHub: lambda keys: {"github": keys},
    Health: lambda keys: {"health": keys},
    Probation: lambda keys: {"probation": keys},
    Pool: lambda keys: {"pools": {"cpu": keys}},
    Cluster: lambda keys: {"clusters": {"a": keys}},
    Offer: lambda keys: {"clusters": {"a": {"pools": {"cpu": keys}}}},
}
NUMBERS = [
    (section, key)
    for section in PLACES
    for key, schema in section.model_json_schema()["properties"].items()
    if any(
        each.get("$comment") in ("duration", "count", "share", "number")
        for each in schema.get("anyOf", [schema])
    )
]


def checked(section, keys):
    return check_fleet(json.dumps(fleet_data(**PLACES[section](keys))).encode(), "fleet.yaml")


@pytest.mark.parametrize(("section", "key"), NUMBERS, ids=lambda v: getattr(v, "__name__", v))
def test_a_value_at_or_near_zero_is_reported_or_lets_a_job_run(section, key):
    for value in (0, 0.001, 1, 5):
        report = checked(section, {key: value})
        if not report.problems:
            fleet = VirtualFleet(report.fleet)
            fleet.queue("cpu")
            fleet.run(300)
            assert (value, fleet.waiting) == (value, 0)


@pytest.mark.parametrize(
    ("section", "key"),
    [(s, key) for s, key in NUMBERS if key.startswith(("start_", "registration_", "unsched"))],
)
@pytest.mark.parametrize("value", [0, "0s", 0.5])
def test_a_timeout_that_no_runner_could_meet_is_refused(section, key, value):
    report = checked(section, {key: value})

    assert report.fleet is None
    assert "every runner would be withdrawn" in str(report.problems[0])


def test_a_volume_of_a_few_bytes_is_refused():
    (problem,) = checked(Pool, {"work_volume": {"size": 20}}).problems

    assert "Add a unit" in str(problem)
