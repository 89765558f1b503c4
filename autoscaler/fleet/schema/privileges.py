"""A pool's `allow` section: its exceptions to the admission policy."""

from typing import Annotated

from pydantic import AfterValidator

from autoscaler.fleet.schema.base import Section
from autoscaler.fleet.values import Flag, OneOrMany, matching

_STEP = r"(?!\.\.?(/|$))[^/\x00-\x1f]+"

HostPath = Annotated[
    str,
    AfterValidator(
        matching(
            rf"/|(/{_STEP})+/?", "a plain absolute path", "Write one such as /var/cache/models."
        )
    ),
]
ObjectName = Annotated[
    str,
    AfterValidator(
        matching(
            r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?",
            "a Kubernetes name",
            "Use lower-case letters, digits, dots and dashes, with no wildcard.",
        )
    ),
]
Capability = Annotated[
    str,
    AfterValidator(
        matching(r"[A-Z][A-Z_]*", "a Linux capability", "Write one such as SYS_PTRACE.")
    ),
]


class Privileges(Section):
    """What a pool's pods may use that the admission policy denies by default."""

    privileged: Flag = False
    """Allow privileged containers and any capability. The Docker daemon of `dind` mode does not
    need this."""
    capabilities: Annotated[tuple[Capability, ...], OneOrMany] = ()
    """Linux capabilities that containers may add, beyond those that Pod Security's `baseline`
    allows."""
    host_paths: Annotated[tuple[HostPath, ...], OneOrMany] = ()
    """Paths on the node that pods may mount. Each includes everything below it."""
    host_namespaces: Flag = False
    """Allow pods to use the node's network, process and IPC namespaces."""
    secrets: Annotated[tuple[ObjectName, ...], OneOrMany] = ()
    """Secrets in the pool's namespace that pods may mount, read into variables or pull images
    with."""
    service_accounts: Annotated[tuple[ObjectName, ...], OneOrMany] = ()
    """Service accounts that pods may run as, besides the one that `render` creates."""
