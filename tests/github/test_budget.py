"""GitHub's REST rate limit is kept for the most important calls."""

import time

import pytest

from autoscaler.fleet.addresses import parse_scope
from autoscaler.github.budget import Priority, RestBudget
from autoscaler.github.errors import RateLimitedError
from autoscaler.github.rest import Rest
from tests.support.fleets import make_job


def headers(remaining, resets_in=600, **more):
    said = {"limit": 5000, "remaining": remaining, "reset": int(time.time()) + resets_in} | more
    return {f"x-ratelimit-{name}": str(value) for name, value in said.items()}


def admits(budget, priority, method="GET"):
    try:
        budget.admit("a call", method, priority)
    except RateLimitedError:
        return False
    return True


@pytest.mark.parametrize(
    ("said", "admitted"),
    [
        pytest.param({"remaining": 2501}, 3, id="over half is left"),
        pytest.param({"remaining": 2500}, 2, id="replay stops at half"),
        pytest.param({"remaining": 250}, 1, id="checks stop at a twentieth"),
        pytest.param({"remaining": 0}, 1, id="tokens are always tried"),
        pytest.param({"remaining": 0, "resets_in": -1}, 3, id="the hour is over"),
        pytest.param({"remaining": 0, "resource": "search"}, 3, id="another limit"),
        pytest.param({"remaining": "few"}, 3, id="unreadable"),
    ],
)
def test_the_least_urgent_calls_stop_first(said, admitted):
    budget = RestBudget()
    budget.on_response(headers(**said))

    assert [p for p in Priority if admits(budget, p)] == list(Priority)[:admitted]


def test_writes_stay_within_the_secondary_limit():
    budget = RestBudget()

    assert sum(admits(budget, Priority.ESSENTIAL, "POST") for _ in range(100)) == 80
    assert admits(budget, Priority.REPLAY)


async def test_checks_leave_enough_for_registration_tokens(github):
    github.quirks.rest_requests_per_hour, job = 100, make_job(github.world.queue_job(["x"], 1).id)
    rest = Rest(parse_scope(github.url), github.tokens.personal)
    await rest.job(job)
    github.rest.quota_used = 94  # by someone else with the same token
    await rest.job(job)

    with pytest.raises(RateLimitedError, match="5 REST requests left") as held:
        await rest.job(job)

    assert held.value.wait_seconds > 3000
    assert github.calls["job", 200] == 2
    assert await rest.registration_token()


async def test_a_server_without_a_limit_has_no_budget(github):
    github.quirks.rest_requests_per_hour = None
    rest = Rest(parse_scope(github.url), github.tokens.personal)

    assert await rest.registration_token()
    assert rest.budget.allowance is None
