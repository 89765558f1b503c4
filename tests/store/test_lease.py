"""The lease and its fence, against real Valkey."""

import asyncio

import pytest

from autoscaler.model.changes import Changes
from autoscaler.model.gateway import GatewayPass
from autoscaler.store.lease import LEASE, FencedError, Holder
from tests.support.programs import eventually

PASS = GatewayPass("digest", "a", "ci", "key")
LEADERS_CALLS = {
    "commit": lambda store: store.records.commit(0, Changes(closed_jobs={1})),
    "save a session": lambda store: store.save_session_id("/1", "mine"),
    "read a session": lambda store: store.session_id("/1"),
    "admit": lambda store: store.gateway.admit(PASS),
    "supersede": lambda store: store.gateway.supersede(PASS, 1),
}


async def take(store, name="one", seconds=60):
    holder = Holder.new(name, 0, observing=False)
    await store.lease.take(holder, seconds)
    return holder


def contents(valkey):
    return {
        name: valkey.client.execute_command("DUMP", name, NEVER_DECODE=True)
        for name in valkey.client.scan_iter()
    }


async def test_of_many_candidates_one_gets_it(store):
    results = await asyncio.gather(*(take(store, n) for n in "abcdefgh"), return_exceptions=True)

    assert [r for r in results if not isinstance(r, FencedError)] == [await store.lease.holder()]


async def test_an_expired_holder_can_neither_renew_nor_release_its_successors(store):
    old = await take(store, seconds=0.05)

    async def vacant():
        return await store.lease.holder() is None

    await eventually(vacant)
    with pytest.raises(FencedError):
        await store.lease.renew(old, 60)
    new = await take(store, "two")
    with pytest.raises(FencedError):
        await store.lease.release(old)

    assert await store.lease.holder() == new


@pytest.mark.parametrize("call", LEADERS_CALLS.values(), ids=LEADERS_CALLS)
async def test_only_the_holder_gets_past_the_fence_even_after_redis_was_emptied(
    store, valkey, call
):
    old = store.for_term(await take(store))
    valkey.client.flushall()
    with pytest.raises(FencedError):
        await call(old)
    new = store.for_term(await take(store))  # the same replica, at the same time
    before = contents(valkey)

    for outsider in (old, store):
        with pytest.raises(FencedError):
            await call(outsider)

    assert contents(valkey) == before
    await call(new)
    assert (old.fence.refused.is_set(), new.fence.refused.is_set()) == (True, False)


async def test_an_emptied_redis_is_told_from_a_new_one(store, valkey):
    term = store.for_term(await take(store))
    assert valkey.client.keys() == [LEASE]
    assert not (await term.records.load()).emptied
    await term.records.commit(0, Changes())

    valkey.client.flushall()
    term = store.for_term(await take(store))

    assert (await term.records.load()).emptied
    await term.records.commit(0, Changes())
    assert not (await term.records.load()).emptied


async def test_a_standby_notices_that_too(store, valkey):
    valkey.client.set("autoscaler:revision", 7)
    await store.records.note_revision()
    valkey.client.flushall()

    assert (await store.for_term(await take(store)).records.load()).emptied
