"""Small things that the routes share."""

import asyncio
import json
from collections.abc import Mapping
from typing import TypeVar

from aiohttp import web
from pydantic import BaseModel, ValidationError

from autoscaler.fleet.problems import BadValueError, dotted

Model = TypeVar("Model", bound=BaseModel)

_BODY_SECONDS = 30
_MESSAGE_LENGTH = 500


class RefusalError(Exception):
    """Becomes an HTTP answer with this status."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers

    def as_response(self) -> web.Response:
        return web.json_response({"error": str(self)}, status=self.status, headers=self.headers)


async def read_body(request: web.Request, limit: int) -> bytes:
    too_large = RefusalError(413, f"the body is over {limit} bytes")
    if (request.content_length or 0) > limit:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            while chunk := await request.content.readany():
                body += chunk
                if len(body) > limit:
                    raise too_large
    except TimeoutError:
        raise RefusalError(408, f"the body took over {_BODY_SECONDS} s to arrive") from None
    except (ConnectionError, web.RequestPayloadError):
        raise RefusalError(400, "the body was cut short") from None
    return bytes(body)


async def read_object(request: web.Request, limit: int = 16_384) -> dict[str, object]:
    try:
        body = json.loads(await read_body(request, limit) or "{}")
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise RefusalError(400, "the body is not a JSON object")
    return body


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
