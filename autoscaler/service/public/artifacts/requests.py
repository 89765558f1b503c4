"""The request bodies that the artifact actions send."""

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
    """A request about one artifact."""

    name: Annotated[str, AfterValidator(_plain)]


class OfCopy(Named):
    """A request about one copy of an artifact."""

    copy_id: CopyId = Field(alias="copy")


class Seal(OfCopy):
    """A request to complete an upload, with its size and checksums."""

    size: int = Field(gt=0, strict=True)
    checksums: list[Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]] = Field(max_length=MAX_PARTS)


class Settle(OfCopy):
    """A report of how the writing of a copy has ended."""

    outcome: Literal["complete", "unwritable", "abandoned"]


class Sign(OfCopy):
    """A request for signed URLs to parts of a copy."""

    method: Literal["GET", "PUT"]
    part: int = Field(ge=0, lt=MAX_PARTS, strict=True)


class Locate(Named):
    """A request for the copy that a job should download."""

    corrupt: list[CopyId] = Field([], max_length=100)
    unreachable: list[CopyId] = Field([], max_length=100)
