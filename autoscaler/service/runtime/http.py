"""Reading request bodies and credentials within limits, and refusing requests."""

import asyncio
import json
import math
from collections.abc import Mapping
from typing import TypeVar

from aiohttp import StreamReader, web
from pydantic import BaseModel, ValidationError

from autoscaler.fleet.problems import BadValueError, dotted

Model = TypeVar("Model", bound=BaseModel)

BODY_SECONDS = 30
SMALL_BODY_BYTES = 64 * 1024
MAX_JSON_DEPTH = 200  # as in pydantic, which reads the webhooks

_MESSAGE_LENGTH = 500


class RefusalError(Exception):
    """Becomes an HTTP answer with this status."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers

    def as_response(self) -> web.Response:
        return web.json_response({"error": str(self)}, status=self.status, headers=self.headers)


class Allowance:
    """The memory that large bodies may hold between them while they arrive."""

    def __init__(self, size: float) -> None:
        self.left = size


async def read_body(request: web.Request, limit: int, allowance: Allowance | None = None) -> bytes:
    content = request.content
    _check_size(request.content_length or 0, limit)
    try:
        if content.is_eof():  # nearly always, and a deadline costs as much as a signature
            body = content.read_nowait()
            _check_size(len(body), limit)
            return body
        async with asyncio.timeout(BODY_SECONDS):
            return await _gather(content, limit, allowance or Allowance(math.inf))
    except TimeoutError:
        raise RefusalError(408, f"the body took over {BODY_SECONDS} s to arrive") from None
    except (ConnectionError, web.RequestPayloadError):
        raise RefusalError(400, "the body was cut short") from None


async def _gather(content: StreamReader, limit: int, allowance: Allowance) -> bytes:
    body, held = bytearray(), 0
    try:
        while chunk := await content.readany():
            body += chunk
            _check_size(len(body), limit)
            if len(body) > SMALL_BODY_BYTES:  # so a flood of large ones keeps no real one out
                held += len(chunk)
                allowance.left -= len(chunk)
                if allowance.left < 0:
                    raise RefusalError(503, "too many large bodies are arriving; send it again")
        return bytes(body)
    finally:
        allowance.left += held


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise RefusalError(413, f"the body is over {limit} bytes")


async def read_object(request: web.Request, limit: int = 16_384) -> dict[str, object]:
    too_deep = RefusalError(400, f"the body is nested over {MAX_JSON_DEPTH} deep")
    try:
        body = json.loads(await read_body(request, limit) or "{}")
    except ValueError:
        body = None
    except RecursionError:
        raise too_deep from None
    if not isinstance(body, dict):
        raise RefusalError(400, "the body is not a JSON object")
    if _depth(body) > MAX_JSON_DEPTH:
        raise too_deep
    return body


def _depth(value: object) -> int:
    level, depth = [value], 0
    while nests := [item for item in level if isinstance(item, dict | list)]:
        level = [item for n in nests for item in (n.values() if isinstance(n, dict) else n)]
        depth += 1
    return depth


def parse(model: type[Model], fields: Mapping[str, object]) -> Model:
    try:
        return model.model_validate(dict(fields))
    except ValidationError as error:
        first = error.errors()[0]
        cause = first.get("ctx", {}).get("error")
        said = f"{cause}. {cause.fix}" if isinstance(cause, BadValueError) else f"{first['msg']}."
        raise RefusalError(400, f"{dotted(first['loc'])}: {said}"[:_MESSAGE_LENGTH]) from None


def credential(request: web.Request, *schemes: str) -> str:
    """What follows the scheme in the Authorization header, or nothing."""
    scheme, _, value = request.headers.get("Authorization", "").partition(" ")
    return value.strip() if scheme.casefold() in schemes else ""
