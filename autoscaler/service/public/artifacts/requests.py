"""What the actions send."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from autoscaler.fleet.problems import BadValueError

MAX_PARTS = 10_000


def _plain(name: str) -> str:
    if not (0 < len(name) <= 200 and name.isprintable()):
        raise BadValueError("it is not a name", "Use 1 to 200 characters, on one line.")
    return name


CopyId = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]


class Named(BaseModel):
    name: Annotated[str, AfterValidator(_plain)]


class OfCopy(Named):
    copy_id: CopyId = Field(alias="copy")


class Seal(OfCopy):
    size: int = Field(gt=0, strict=True)
    checksums: list[Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]] = Field(max_length=MAX_PARTS)


class Settle(OfCopy):
    outcome: Literal["complete", "unwritable", "abandoned"]


class Sign(OfCopy):
    method: Literal["GET", "PUT"]
    part: int = Field(ge=0, lt=MAX_PARTS, strict=True)


class Locate(Named):
    corrupt: list[CopyId] = Field([], max_length=100)
    unreachable: list[CopyId] = Field([], max_length=100)
