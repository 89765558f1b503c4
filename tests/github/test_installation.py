"""The App is reinstalled, and so gets another installation id, at a simulated GitHub."""

from dataclasses import replace

import pytest
from githubkit.cache.mem_cache import MemCache

from autoscaler.fleet.addresses import parse_scope
from autoscaler.github.actions import Actions
from autoscaler.github.delivery_log import find_log
from autoscaler.github.errors import GitHubError
from autoscaler.github.rest import Rest
from autoscaler.sandbox.github.tokens import INSTALLATION_ID


@pytest.fixture(params=[None, INSTALLATION_ID], ids=["looked up", "configured"])
async def rest(request, github):
    rest = Rest(parse_scope(github.url), replace(github.tokens.app, installation_id=request.param))
    await rest.registration_token()
    return rest


@pytest.fixture
def tokens_expire(monkeypatch):
    async def nothing_cached(self, key):
        return None

    return lambda: monkeypatch.setattr(MemCache, "aget", nothing_cached)


async def test_no_call_fails_when_the_cached_token_has_run_out(github, rest, tokens_expire):
    github.rest.installation_id += 1
    tokens_expire()

    assert await rest.registration_token()
    assert await rest.registration_token()
    assert github.calls["access_token", 404] == 1


async def test_one_call_fails_when_the_cached_token_was_revoked(github, rest):
    github.rest.installation_id += 1
    github.tokens.revoke("rest")

    with pytest.raises(GitHubError, match="401"):
        await rest.registration_token()
    assert await rest.registration_token()


async def test_an_app_that_is_not_installed_is_named_and_is_no_missing_runner(
    github, rest, tokens_expire
):
    github.rest.installation_id, actions = None, Actions(rest)
    tokens_expire()

    with pytest.raises(GitHubError, match="the App is not installed on example-org") as raised:
        await actions.runner(7)
    assert raised.value.status == 401

    github.rest.installation_id = 99
    assert await actions.runner(7) is None
    await actions.close()


async def test_lost_webhooks_of_the_new_installation_are_ours(github, rest):
    github.hook.url, github.rest.installation_id = "https://hub.example/webhook", 99

    assert (await find_log(rest, github.hook.url)).installation_id == 99
