"""Passwords, TLS and Sentinel, against real Valkey."""

from contextlib import asynccontextmanager, suppress

import pytest

from autoscaler.diagnostics.doctor import _redis
from autoscaler.errors import UserError
from autoscaler.service.config.settings import Environment
from autoscaler.store import Store, StoreError
from autoscaler.store.connection import connect
from tests.support.programs import eventually
from tests.support.valkey import Valkey, behind_sentinel, certificate, running, tls_variables

URL, PASSWORD = "AUTOSCALER_REDIS_URL", "AUTOSCALER_REDIS_PASSWORD"
NOWHERE = "127.0.0.1:1"  # never contacted


@asynccontextmanager
async def opened(variables):
    store = Store(connect(variables[URL], Environment(variables).redis_access()))
    try:
        yield store
    finally:
        await store.close()


async def verdict(variables):
    """What `doctor` says."""
    checks = [check async for check in _redis(Environment(variables))]
    return " ".join(f"{check.result}: {check.detail}. {check.fix}" for check in checks)


async def test_a_user_and_password_come_from_the_url_or_from_variables(tmp_path):
    (tmp_path / "password").write_text("p@ss/word\n")
    user = "user ci on >p@ss/word ~autoscaler:* +@all -@admin"
    with running(Valkey(tmp_path, user, password="other")) as valkey:
        login = {URL: valkey.url, "AUTOSCALER_REDIS_USERNAME": "ci"}
        from_file = await verdict(login | {f"{PASSWORD}_FILE": str(tmp_path / "password")})
        from_url = await verdict({URL: valkey.url.replace("//", "//ci:p%40ss%2Fword@")})
        wrong, none = await verdict(login | {PASSWORD: "hunter2"}), await verdict({URL: valkey.url})

    assert from_file.startswith("ok")
    assert from_url.startswith("ok")
    assert PASSWORD in wrong
    assert PASSWORD in none
    assert "hunter2" not in wrong


async def test_a_server_that_quotes_the_password_is_not_quoted(tmp_path):
    with running(Valkey(tmp_path, 'rename-command AUTH ""')) as valkey:
        said = await verdict({URL: valkey.url, PASSWORD: "hunter2"})

    assert said.startswith("failed")
    assert "hunter2" not in said


async def test_tls_checks_the_server_and_shows_a_client_certificate(tmp_path):
    tls, (other_ca, _) = certificate(tmp_path), certificate(tmp_path / "other")
    with running(Valkey(tmp_path, tls=tls)) as valkey:
        good, ca = {URL: valkey.url} | tls_variables(tls), "AUTOSCALER_REDIS_TLS_CA_FILE"
        in_url = f"{valkey.url}?ssl_ca_certs={tls[0]}&ssl_certfile={tls[0]}&ssl_keyfile={tls[1]}"

        assert (await verdict(good)).startswith("ok")
        assert (await verdict({URL: in_url})).startswith("ok")
        assert "TLS_CA" in await verdict(good | {ca: str(other_ca)})
        assert "TLS_CA" in await verdict(good | {URL: valkey.url.replace("127.0.0.1", "localhost")})
        assert (await verdict({URL: valkey.url, ca: good[ca]})).startswith("failed")
        assert "rediss://" in await verdict({URL: valkey.url.replace("rediss", "redis")})


@pytest.mark.parametrize(
    ("url", "variables", "words"),
    [
        (f"redis://ci:12/hunter2@{NOWHERE}", {}, "not a Redis URL"),
        (f"redis://:hunter2#@{NOWHERE}", {}, "not a Redis URL"),
        (f"redis://{NOWHERE}?pasword=hunter2", {}, "not a Redis URL"),
        (f"redis+sentinel://:hunter2@{NOWHERE}", {}, "not a Redis URL"),
        (f"redis+sentinel://{NOWHERE},/main", {}, "not a Redis URL"),
        (f"redis+sentinel://{NOWHERE}/main/first", {}, "not a Redis URL"),
        (f"redis://{NOWHERE}", {"TLS_CA": "x"}, "has no TLS"),
        (f"rediss://{NOWHERE}", {"TLS_CA": "/ca.pem"}, "TLS_CA_FILE"),
        (f"rediss://{NOWHERE}", {"TLS_KEY": "hunter2"}, "not a pair"),
    ],
)
def test_a_bad_setting_is_named_and_not_echoed(url, variables, words):
    with pytest.raises(UserError, match=words) as refusal:
        connect(
            url, Environment({f"REDIS_{k}": v for k, v in variables.items()}, "").redis_access()
        )

    assert "hunter2" not in str(refusal.value)


@pytest.mark.heavy
async def test_it_leaves_a_demoted_master_that_still_answers_and_outlives_the_sentinels(tmp_path):
    with behind_sentinel(tmp_path) as redis:
        variables, (first, *others) = redis.variables, redis.sentinels
        wrong = await verdict(variables | {"AUTOSCALER_REDIS_SENTINEL_PASSWORD": "hunter2"})
        assert "SENTINEL_PASSWORD" in wrong
        assert "hunter2" not in wrong
        assert "'mian'" in await verdict(variables | {URL: variables[URL].replace("main", "mian")})
        assert f"the master is 127.0.0.1:{redis.master.port}" in await verdict(variables)

        async with opened(variables) as store:
            await store.ping()
            # Sentinel can no longer tell the old master anything, as if it were cut off.
            redis.master.client.execute_command("ACL SETUSER default -replicaof -slaveof -client")
            others[0].client.execute_command("SENTINEL FAILOVER main")

            async def writes_to_the_new_master():
                with suppress(StoreError):
                    await store.set_lifted("a", True)
                return store.master == f"127.0.0.1:{redis.replica.port}"

            await eventually(writes_to_the_new_master)
            first.kill()
            assert f"Fix the Sentinel at 127.0.0.1:{first.port}" in await verdict(variables)
            for sentinel in others:
                sentinel.kill()
            await store.set_lifted("b", True)

        assert redis.master.client.info()["role"] == "master"
        assert not redis.master.client.sismember("autoscaler:cordons:lifted", "b")
        assert redis.replica.client.sismember("autoscaler:cordons:lifted", "b")
