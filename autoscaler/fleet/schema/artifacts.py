"""The `artifacts` section: the buckets that store jobs' artifacts, and their limits."""

import re
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, field_validator, model_validator

from autoscaler.fleet.addresses import is_loopback
from autoscaler.fleet.problems import BadValueError
from autoscaler.fleet.quantities import Quantity
from autoscaler.fleet.schema.base import Name, Section, written
from autoscaler.fleet.values import Flag, Seconds, matching

_MIB = 2**20 * 1000  # quantities are in thousandths
_AZURE_ACCOUNT = re.compile(r"[a-z0-9]{3,24}")
_BUCKET_URL = matching(
    r"(s3|gs|az)://[a-z0-9][a-z0-9._-]{1,220}(/[\w-][\w.-]*)*/?",
    "a bucket's URL",
    "Write s3://NAME, gs://NAME or az://CONTAINER, with a /PREFIX if you like.",
)
_ENDPOINT = matching(
    r"https?://([\w.-]+|\[[0-9A-Fa-f:]+\])(:\d{1,5})?(/\w+)?/?",
    "an endpoint",
    "Write one such as https://storage.example.com.",
)
Registry = Annotated[
    str,
    AfterValidator(
        matching(
            r"[a-z0-9][a-z0-9.-]*(:\d{1,5})?(/[a-z0-9][a-z0-9._-]*)*",
            "the start of an image's name",
            "Write one such as mirror.example.com/ghcr, with no scheme and no last slash.",
        )
    ),
]


class Bucket(Section):
    """An object storage bucket on S3, Google Cloud Storage or Azure Blob Storage."""

    url: Annotated[str, AfterValidator(_BUCKET_URL)]
    """The bucket's URL: `s3://NAME`, `gs://NAME` or `az://CONTAINER`, optionally followed by a path
    prefix."""
    region: str | None = None
    """The region of an S3 bucket."""
    endpoint: Annotated[str, AfterValidator(_ENDPOINT)] | None = None
    """The storage endpoint's URL, as runners reach it. Required for Azure, and for S3-compatible
    storage outside amazonaws.com."""
    workload_identity: Flag = False
    """Sign URLs with the service's own cloud identity, instead of credentials from its environment
    variables."""

    @property
    def kind(self) -> str:
        return self.url[:2]

    @property
    def azure_account(self) -> str:
        """The storage account's name, from the endpoint's host or, for an emulator, its path."""
        url = urlsplit(self.endpoint or "")
        return url.path.strip("/") or (url.hostname or "").partition(".")[0]

    @model_validator(mode="after")
    def _can_be_reached(self) -> Self:
        url = urlsplit(self.endpoint or "")
        if url.scheme == "http" and not is_loopback(url.hostname or ""):
            raise BadValueError("signed URLs would travel in the clear", "Use an https endpoint.")
        if self.kind == "s3" and not (self.region or self.endpoint):
            raise BadValueError("an S3 bucket needs a region", "Add 'region', or 'endpoint'.")
        if self.kind == "az" and not _AZURE_ACCOUNT.fullmatch(self.azure_account):
            fix = "Add 'endpoint: https://ACCOUNT.blob.core.windows.net'."
            raise BadValueError("a container needs its storage account", fix)
        return self


class Artifacts(Section):
    """Where jobs' artifacts are stored, for how long, and how large they may be."""

    buckets: dict[Name, Bucket] = {}
    """The buckets by name, one for each region. Without any, runners get no artifact endpoint."""
    retention: Seconds = written("7d")
    """How long an artifact can be downloaded. The buckets must keep objects at least as long."""
    max_per_run: Quantity = written("200Gi")
    """The maximum total size of the artifacts of one workflow run."""
    part_size: Quantity = written("32Mi")
    """The size of the parts in which an artifact is stored. A job holds about six parts in
    memory."""

    @field_validator("retention")
    @classmethod
    def _some_time(cls, seconds: float) -> float:
        if not 0 < seconds <= 90 * 86400:
            raise BadValueError("it is out of range", "Write one such as 7d, and at most 90d.")
        return seconds

    @field_validator("part_size")
    @classmethod
    def _fits_one_request(cls, size: int) -> int:
        if not _MIB <= size <= 256 * _MIB:
            raise BadValueError("it is out of range", "Use 1Mi to 256Mi.")
        return size

    @field_validator("max_per_run")
    @classmethod
    def _has_a_unit(cls, size: int) -> int:
        if size < _MIB:
            raise BadValueError("it counts bytes", "Add a unit, as in 200Gi.")
        return size
