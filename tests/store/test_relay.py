"""A relayed request is begun once at most, and not after its sender has given up."""

import asyncio


async def test_a_request_is_claimed_once_even_if_it_is_sent_again(store):
    await store.relay.send("term", "id", "text", 60)
    text, seconds = await store.relay.claim("id")
    await store.relay.send("term", "id", "text", 60)

    assert text == "text"
    assert seconds <= 60
    assert (await store.relay.arrivals("term", "0-0"))[1] == ["id"]
    assert await store.relay.claim("id") is None
    assert not await store.relay.withdraw("id")


async def test_a_request_that_is_withdrawn_or_late_is_not_claimed(store):
    await store.relay.send("term", "withdrawn", "text", 60)
    await store.relay.send("term", "late", "text", 0.01)
    await asyncio.sleep(0.02)

    assert await store.relay.withdraw("withdrawn")
    assert [await store.relay.claim(name) for name in ("withdrawn", "late")] == [None, None]


async def test_all_of_it_expires(store, valkey):
    await store.relay.send("term", "id", "text", 60)
    await store.relay.reply("id", "answer")
    await store.relay.claim("absent")
    await store.relay.withdraw("absent")

    assert [valkey.client.ttl(name) > 0 for name in valkey.client.scan_iter()] == [True] * 3
    assert await store.relay.answer("id", 1) == "answer"
