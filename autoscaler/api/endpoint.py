"""What every endpoint of the admin API is made of: a method, a path, a request and a reply."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, WithJsonSchema

from autoscaler.errors import UserError
from autoscaler.fleet.problems import BadValueError, dotted

_MESSAGE_LENGTH = 500

Number = Annotated[float | int, WithJsonSchema({"type": "number"})]
"""A JSON number. A plain `float` field would turn 0 into 0.0."""
Timestamp = Annotated[str, WithJsonSchema({"type": "string", "format": "date-time"})]
Date = Annotated[str, WithJsonSchema({"type": "string", "format": "date"})]


class Request(BaseModel):
    """The fields of a call, whether they travel in its path, its query or its body.

    A bad field raises `UserError`, so a command and the service refuse it in the same words.
    """

    model_config = ConfigDict(defer_build=True)

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first.get("ctx", {}).get("error")
            said = f"{first['msg']}."
            if isinstance(cause, BadValueError):
                said = f"{cause}. {cause.fix}"
            raise UserError(f"{dotted(first['loc'])}: {said}"[:_MESSAGE_LENGTH]) from None


class NoFields(Request):
    """The request of an endpoint that takes nothing."""


class Reply(BaseModel):
    """An answer of the admin API, or a part of one. Fields may be added, and never renamed.

    A command may be older or newer than the service. So unknown fields are kept, and a field that
    is added after a release needs a default. A field that was not given is left out of the JSON.
    """

    # `strict` also makes mypy check the types of the constructor's arguments.
    model_config = ConfigDict(extra="allow", strict=True, defer_build=True)

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True)


class Refusal(Reply):
    """The answer to a call that failed. `error` names the cause and what would help."""

    error: str


RequestT = TypeVar("RequestT", bound=Request)
ReplyT = TypeVar("ReplyT", bound=Reply)


@dataclass(frozen=True)
class Endpoint(Generic[RequestT, ReplyT]):
    """One route of the admin API, shared by its handler, the client and the OpenAPI document."""

    method: Literal["GET", "POST"]
    path: str
    """Each `{name}` in it is a field of the request. The rest go in the query or the JSON body."""
    request: type[RequestT]
    reply: type[ReplyT]
    summary: str
    slow: bool = False
    """Whether it may work through years of the ledger, so that callers wait longer."""
    max_body_bytes: int = 16_384

    @property
    def path_fields(self) -> list[str]:
        return re.findall(r"{(\w+)}", self.path)
