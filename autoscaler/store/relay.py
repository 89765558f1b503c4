"""Carries admin requests from a standby to the leader through Redis, and the answers back.

A request is addressed to one term. The leader claims it, and the sender withdraws it, by removing
its text, so only one of them can succeed, and only once.
"""

from contextlib import suppress

from autoscaler.store.connection import DEADLINE_SECONDS, Connection, StoreError, key
from autoscaler.store.lease import milliseconds

_QUEUE_LENGTH = 1000
_QUEUE_SECONDS = 300
_ANSWER_SECONDS = 30
_BLOCK_SECONDS = 2
_GRACE_SECONDS = 10  # past its deadline, a request can still be withdrawn

# `sent` stays behind, so that a call that the client repeats does not bring the text back.
_SEND = f"""
if redis.call('HSETNX', KEYS[1], 'sent', 1) == 0 then return end
redis.call('HSET', KEYS[1], 'text', ARGV[2])
redis.call('PEXPIRE', KEYS[1], ARGV[3])
redis.call('XADD', KEYS[2], 'MAXLEN', {_QUEUE_LENGTH}, '*', 'id', ARGV[1])
redis.call('EXPIRE', KEYS[2], {_QUEUE_SECONDS})
"""


class RelayQueue:
    """The Redis queue through which a standby passes requests to the leader."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    # The standby's side

    async def send(self, term: str, request_id: str, text: str, seconds: float) -> None:
        keys, lifetime = (
            (_request(request_id), _queue(term)),
            milliseconds(seconds + _GRACE_SECONDS),
        )
        async with self._connection.call() as redis:
            await redis.eval(_SEND, len(keys), *keys, request_id, text, lifetime)

    async def answer(self, request_id: str, seconds: float) -> str | None:
        """Waits up to `seconds` for the leader's answer."""
        async with self._connection.call(seconds + DEADLINE_SECONDS) as redis:
            reply = await redis.xread({_answer(request_id): 0}, 1, milliseconds(seconds))
        if not reply:
            return None
        with suppress(StoreError):  # it expires anyway
            async with self._connection.call() as redis:
                await redis.delete(_answer(request_id))
        return str(reply[0][1][0][1]["text"])

    async def withdraw(self, request_id: str) -> bool:
        """Withdraws a request. Returns True if the leader has not begun it, and now never will."""
        async with self._connection.call() as redis:
            return bool(await redis.hdel(_request(request_id), "text"))

    # The leader's side

    async def arrivals(self, term: str, cursor: str) -> tuple[str, list[str]]:
        """The ids of the requests after `cursor`, waiting a little if there is none."""
        async with self._connection.call(_BLOCK_SECONDS + DEADLINE_SECONDS) as redis:
            reply = await redis.xread({_queue(term): cursor}, block=_BLOCK_SECONDS * 1000)
        if not reply:
            return cursor, []
        entries = reply[0][1]
        return entries[-1][0], [fields["id"] for _, fields in entries]

    async def claim(self, request_id: str) -> tuple[str, float] | None:
        """Returns a request's text and the seconds its sender will still wait, or None if it gave
        up.
        """
        name = _request(request_id)
        async with self._connection.call() as redis, redis.pipeline() as transaction:
            transaction.hget(name, "text").hdel(name, "text").pttl(name)
            text, _, lifetime = await transaction.execute()
        seconds = lifetime / 1000 - _GRACE_SECONDS
        return (text, seconds) if text and seconds > 0 else None

    async def reply(self, request_id: str, text: str) -> None:
        name = _answer(request_id)
        async with self._connection.call() as redis, redis.pipeline() as transaction:
            await transaction.xadd(name, {"text": text}).expire(name, _ANSWER_SECONDS).execute()


def _queue(term: str) -> str:
    return key("relay", "queue", term)


def _request(request_id: str) -> str:
    return key("relay", "request", request_id)


def _answer(request_id: str) -> str:
    return key("relay", "answer", request_id)
