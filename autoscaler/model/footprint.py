"""What the service has used at GitHub and in clusters, which an edit of the fleet file can drop."""

from dataclasses import dataclass

from autoscaler.fleet.schema.github import ScaleSetAddress


@dataclass(frozen=True)
class UsedScaleSet:
    """A scale set that the service created or listened to. It deletes no other."""

    scope: str
    """The URL of its organisation, repository or enterprise. Ids are unique only in there."""
    address: ScaleSetAddress
    pool: str
    labels: frozenset[str]
    """Those that the fleet file gave it, in lower case. GitHub may have kept fewer."""
    id: int | None = None
    """None from just before it is created until its first session."""

    @property
    def key(self) -> str:
        return scale_set_key(self.scope, self.address)


def scale_set_key(scope: str, address: ScaleSetAddress) -> str:
    return f"scale-set {scope} {address.runner_group} {address.name}".casefold()


@dataclass(frozen=True)
class UsedNamespace:
    """A namespace in which the service has placed runners, or may have."""

    cluster: str
    context: str
    namespace: str
    target: str | None
    donated: bool
    uid: str | None = None
    """Its cluster's identity, by which that is known under another name and context."""

    @property
    def key(self) -> str:
        return f"namespace {self.cluster} {self.namespace}"


Used = UsedScaleSet | UsedNamespace


@dataclass(frozen=True)
class Entry:
    """A used scale set or namespace, with when it was recorded or released."""

    used: Used
    at: float
    """When it last changed. Of two entries for one key, the later one holds."""
    released: bool = False
    """Nothing is left to do for it. The entry stays a while, to outweigh older copies."""
