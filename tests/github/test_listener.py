"""The listener against the simulated GitHub."""

from contextlib import asynccontextmanager

import pytest

from autoscaler.fleet.addresses import parse_scope
from autoscaler.fleet.schema.github import ScaleSetAddress
from autoscaler.github.actions import Actions
from autoscaler.github.listener import Listener, NotHandledError
from autoscaler.github.rest import Rest
from autoscaler.service.tasks import background
from tests.support.harness import FAST
from tests.support.programs import eventually


class Audience:
    def __init__(self):
        self.heard, self.refusals, self.room, self.sessions = [], 0, 10, {}

    def labels(self, pool):
        return pool, "extra"

    def capacity(self, pool):
        return self.room

    async def hear(self, pool, notices, statistics):
        if notices and self.refusals:
            self.refusals -= 1
            raise NotHandledError("Redis is down")
        self.heard += [notice.kind for notice in notices]

    async def session_id(self, scale_set_id):
        return self.sessions.get(scale_set_id)

    async def save_session_id(self, scale_set_id, session_id):
        self.sessions[scale_set_id] = session_id


@pytest.fixture
def audience():
    return Audience()


@pytest.fixture
def listening(github, audience):
    @asynccontextmanager
    async def listening(group="Default", credentials=None):
        actions = Actions(Rest(parse_scope(github.url), credentials or github.tokens.personal))
        listener = Listener(actions, "cpu", ScaleSetAddress(None, group, "cpu"), audience, FAST)
        async with background({"listener": listener.run}):
            await eventually(lambda: listener.view().problem != "connecting")
            yield listener
        await actions.close()

    return listening


async def hears_a_job(github, audience):
    before = audience.heard.count("JobAssigned")
    github.world.queue_job(["extra"], 1)
    await eventually(lambda: audience.heard.count("JobAssigned") > before)
    await eventually(lambda: not github.world.scale_set_named("cpu").unacknowledged)


async def test_it_creates_the_set_once_and_closes_its_session(github, listening, audience):
    github.world.groups["multicloud"] = 5
    for _ in range(2):
        async with listening("multicloud", github.tokens.app):
            await hears_a_job(github, audience)

    (scale_set,) = github.world.scale_sets.values()
    assert (scale_set.group_id, scale_set.labels) == (5, ("cpu", "extra"))
    assert scale_set.session_id is None


@pytest.mark.parametrize(
    ("ghes", "kinds"), [(False, ["JobAssigned"]), (True, ["JobAvailable", "JobAssigned"])]
)
async def test_it_acquires_jobs_only_where_that_is_needed(github, listening, audience, ghes, kinds):
    github.quirks.ghes = ghes
    async with listening():
        await hears_a_job(github, audience)

    assert audience.heard == kinds
    assert (github.calls["acquire", 200], github.calls["acquire", 404]) == (ghes, 0)


async def test_a_message_is_acknowledged_only_once_it_is_handled(github, listening, audience):
    audience.refusals = 3
    async with listening():
        await hears_a_job(github, audience)

    assert (audience.refusals, github.calls["acknowledge", 204]) == (0, 1)


async def test_it_never_advertises_zero(github, listening, audience):
    audience.room = 0
    async with listening():
        await hears_a_job(github, audience)

    assert github.world.scale_set_named("cpu").capacities_advertised == {1}


@pytest.mark.parametrize(("forgets", "sessions"), [(False, 1), (True, 2)])
async def test_it_outlives_every_token(github, listening, audience, forgets, sessions):
    github.quirks.refresh_forgets_session = forgets
    async with listening(credentials=github.tokens.app):
        for kind in ("queue", "admin", "rest"):
            github.tokens.revoke(kind)
        await hears_a_job(github, audience)

    assert github.world.scale_set_named("cpu").sessions_opened >= sessions
    assert github.calls["access_token", 201] == 2


async def test_it_takes_over_its_predecessors_session_and_no_one_elses(github, listening, audience):
    scale_set = github.world.create_scale_set("cpu", 1, ["cpu", "extra"])
    scale_set.session_id = "abandoned"
    async with listening() as listener:
        assert "409" in listener.view().problem
        assert listener.view().id == scale_set.id

        audience.sessions[f"/{scale_set.id}"] = "abandoned"
        await hears_a_job(github, audience)


async def test_it_recreates_a_deleted_set(github, listening, audience):
    async with listening() as listener:
        first = listener.view().id
        github.world.delete_scale_set(github.world.scale_sets[first])
        await hears_a_job(github, audience)

        assert listener.view().id not in (None, first)


async def test_it_reports_labels_that_ghes_dropped(github, listening):
    github.quirks.drops_custom_labels = True
    async with listening() as listener:
        assert listener.view().missing_labels == ("extra",)


async def test_it_rides_out_an_outage_in_the_same_session(github, listening, audience):
    github.quirks.fresh_token_refusals = 1
    async with listening() as listener:
        github.quirks.outage_status = 503
        await eventually(lambda: listener.view().problem)
        github.quirks.outage_status = None
        await hears_a_job(github, audience)

    assert github.world.scale_set_named("cpu").sessions_opened == 1
