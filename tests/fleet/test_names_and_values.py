"""Kubernetes names, resource quantities, GitHub URLs and idle schedules."""

import re
from datetime import UTC, datetime

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from autoscaler.fleet.addresses import parse_scope
from autoscaler.fleet.names import kubernetes_name, runner_prefix
from autoscaler.fleet.quantities import format_quantity, parse_quantity
from tests.support.fleets import make_fleet

DNS_LABEL = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")
names = st.from_regex(r"[aA1][aA1._-]{0,99}", fullmatch=True)


@given(names, names)
@example("linux.gpu", "linux_gpu")
@example("linux.gpu", kubernetes_name("linux.gpu"))
def test_names_become_valid_and_stay_distinct(one, other):
    assert DNS_LABEL.fullmatch(kubernetes_name(one))
    assert DNS_LABEL.fullmatch(runner_prefix(one, other) + "x" * 8)
    assert (kubernetes_name(one) == kubernetes_name(other)) == (one == other)


@given(st.sampled_from(["cpu", "memory"]), st.integers(0, 2**60))
def test_a_formatted_quantity_reads_back(resource, thousandths):
    assert parse_quantity(format_quantity(resource, thousandths)) == thousandths


@pytest.mark.parametrize(
    ("text", "thousandths"), [("500m", 500), ("0.5", 500), ("1k", 10**6), ("1.5Ki", 1_536_000)]
)
def test_quantities(text, thousandths):
    assert parse_quantity(text) == thousandths


@pytest.mark.parametrize(
    ("url", "api"),
    [
        ("https://github.com/o", "https://api.github.com/orgs/o"),
        ("https://www.github.com/o/r.git", "https://api.github.com/repos/o/r"),
        ("https://github.com/enterprises/e", "https://api.github.com/enterprises/e"),
        ("https://corp.ghe.com/o", "https://api.corp.ghe.com/orgs/o"),
        ("https://git.example.com:8443/o", "https://git.example.com:8443/api/v3/orgs/o"),
    ],
)
def test_where_the_rest_api_is(url, api):
    scope = parse_scope(url)

    assert scope.api_url + scope.api_path == api


@pytest.mark.parametrize(
    ("day", "hour", "expected"),
    [
        pytest.param(4, 8, 10, id="Wednesday morning"),
        pytest.param(4, 18, 1, id="the end is excluded"),
        pytest.param(6, 23, 5, id="Friday night"),
        pytest.param(7, 5, 5, id="runs into Saturday"),
        pytest.param(7, 23, 0, id="weekend"),
        pytest.param(6, 5, 1, id="Thursday's night is not Friday's"),
    ],
)
def test_min_idle_by_weekday_and_hour(day, hour, expected):
    schedule = [
        {"days": "Mon-Fri", "hours": "08:00-18:00", "min_idle": 10},
        {"days": "friday", "hours": "22-6", "min_idle": 5},
        {"days": ["sat", "sun"], "min_idle": 0},
    ]
    pool = make_fleet(pools={"cpu": {"min_idle": 1, "min_idle_schedule": schedule}}).pools["cpu"]

    assert pool.min_idle_at(datetime(2026, 3, day, hour, tzinfo=UTC)) == expected
