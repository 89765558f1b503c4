"""All that a cloud has to tell the rest of the program. See docs/reference/providers.md."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from autoscaler.errors import UserError, suggest
from autoscaler.model.nodes import Node
from autoscaler.providers.repairs import Issue, RepairReport, Webhook, usual_tickets


@dataclass(frozen=True)
class Taint:
    key: str
    value: str
    effect: str
    """As Kubernetes spells it."""


@dataclass(frozen=True)
class NodeGroup:
    """Nodes of one kind, for runners. The fields are those of a node pool's `machines`."""

    machine_types: Sequence[str]
    min_nodes: int
    max_nodes: int
    spot: bool
    arch: str
    gpus: int
    gpu_type: str | None
    disk_gib: int
    zones: Sequence[str]
    labels: Mapping[str, str]
    """Those that runners select, less any that Kubernetes or the cloud sets by itself."""
    taints: Sequence[Taint]
    """Every runner that is meant for these nodes tolerates them all."""


@dataclass(frozen=True)
class Site:
    """One cluster of the fleet, as its provider sees it."""

    name: str
    """As the fleet file has it."""
    resource_name: str
    """For things in a cloud: at most 24 of `a-z0-9-`, and distinct within the fleet."""
    region: str | None
    context: str
    """Its kubeconfig context."""
    tags: Mapping[str, str]
    """By which its bill is recognised."""
    allowed_cidrs: Sequence[str]
    node_groups: Mapping[str, NodeGroup]
    gpu_device_plugin: bool
    """Whether Argo CD will install NVIDIA's."""
    settings: Mapping[str, Any]
    """Its `infra.settings`, all of them among the provider's `known_settings`."""

    def setting(self, key: str) -> Any:
        """One that the provider cannot do without."""
        if self.settings.get(key) in (None, ""):
            raise self.refusal(f"infra.settings.{key}", "is missing", "Add it.")
        return self.settings[key]

    def refusal(self, key: str, message: str, fix: str) -> UserError:
        """To raise, when the provider cannot build what the entry says."""
        return UserError(f"clusters.{self.name}.{key}: {message}. {fix}")

    def network_inputs(self) -> dict[str, Any]:
        """The variables that every cloud's network module takes."""
        if not self.region:
            raise self.refusal("region", "is missing", "Add it, or set 'infra: {existing: true}'.")
        return {"name": self.resource_name, "region": self.region, "tags": dict(self.tags)}

    def cluster_inputs(self) -> dict[str, Any]:
        """The variables that every cloud's cluster module takes, besides `network`."""
        return self.network_inputs() | {
            "allowed_cidrs": list(self.allowed_cidrs),
            "node_pools": {name: asdict(group) for name, group in self.node_groups.items()},
        }


@dataclass(frozen=True)
class Plugin:
    """An OpenTofu provider, with the settings of its `provider` block."""

    source: str
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Module:
    """An OpenTofu module that configures no provider and no backend itself."""

    folder: Path
    variables: Mapping[str, Any]
    plugins: Mapping[str, Plugin] = field(default_factory=dict)
    """By the local name that the module uses."""


@dataclass(frozen=True)
class Notice:
    """The cloud's word that it will interrupt a node. It holds for as long as the node bears it."""

    reason: str
    """A few words for the operator, in the provider's own text and never the node's."""
    starts: float | None = None
    """In seconds since the epoch. None is at any moment."""


class Provider(ABC):
    """A cloud. Its methods change nothing, and call nobody."""

    known_settings: ClassVar[Mapping[str, str]] = {}
    """The keys that `infra.settings` may have, each with a line that describes it."""
    builds_nodes: ClassVar[bool] = True
    """If not, its sites have no node groups, and runners choose nodes as the fleet file says."""
    label_domains: ClassVar[Sequence[str]] = ()
    """Node labels under these are the cloud's to set, so no node group is given one."""
    gpu_driver_folder: ClassVar[str | None] = None
    """Where its device plugin mounts NVIDIA's `bin` and `lib64`, if it puts them on no path."""
    example: ClassVar[Mapping[str, Any]] = {}
    """A cluster's entry that it can build, for the contract's tests."""

    def network(self, site: Site) -> Module | None:
        """The lowest layer, if there is one. Its outputs become the cluster's `network`."""
        return None

    @abstractmethod
    def cluster(self, site: Site) -> Module:
        """The layer that ends in a Kubernetes API server."""

    def imposed_taints(self, group: NodeGroup) -> Sequence[Taint]:
        """Those that the cloud adds to such nodes, and that their runners must tolerate too."""
        return ()

    def notes(self, site: Site) -> Sequence[str]:
        """What the operator should know before this is applied, a sentence each."""
        return ()

    def notices(self, node: Node) -> Sequence[Notice]:
        """What its taints, labels and conditions announce. Their text may be anything."""
        return ()

    def repair_tickets(self, report: RepairReport) -> Sequence[Webhook | Issue]:
        """How the owner hears of a bad node: at most one of each kind. The service sends them."""
        return usual_tickets(report)

    def check_settings(self, site: Site) -> None:
        for key in sorted(site.settings.keys() - self.known_settings.keys()):
            fix = suggest(key, self.known_settings) if self.known_settings else "Remove it."
            raise site.refusal(f"infra.settings.{key}", "its provider has no such setting", fix)
