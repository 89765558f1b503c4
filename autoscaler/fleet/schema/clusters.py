"""Where runners can run, and on what terms."""

from typing import Annotated, Literal, Self

from pydantic import field_validator, model_validator

from autoscaler.fleet.problems import BadValueError
from autoscaler.fleet.quantities import ResourceMap, ResourceName
from autoscaler.fleet.schema.accounts import Prepaid
from autoscaler.fleet.schema.arc import Arc
from autoscaler.fleet.schema.artifacts import Registry
from autoscaler.fleet.schema.base import Image, Name, Names, Namespace, Section, written
from autoscaler.fleet.schema.gitops import ClusterPart
from autoscaler.fleet.schema.health import Repairs
from autoscaler.fleet.schema.infra import ClusterInfra, Machines, ProviderName
from autoscaler.fleet.schema.maintenance import MaintenanceWindow
from autoscaler.fleet.schema.network import Network
from autoscaler.fleet.schema.nodes import NodeChoice, PodChoice
from autoscaler.fleet.schema.privileges import ObjectName
from autoscaler.fleet.schema.timeouts import RegistrationTimeout
from autoscaler.fleet.values import Amount, Count, DropsBlanks, Flag, OneOrMany, Seconds

DEFAULT_PLACEHOLDER_IMAGE = "registry.k8s.io/pause:3.10"

Rates = Annotated[dict[ResourceName, Amount], DropsBlanks]


class Offer(PodChoice):
    price_per_hour: Amount | None = None
    """What one runner costs here. It wins over `rates`."""
    max_runners: Count | None = None
    """The most runners of this pool on this cluster."""
    max_starting: Count | None = None
    """The most that may be starting at once, to spare registries in a burst."""
    node_pool: str | None = None
    """The node pool that it runs on, and whose capacity it draws on."""
    runner_node_pool: str | None = None
    """In `kubernetes-novolume` mode, another node pool for the small runner pod."""

    @field_validator("max_starting")
    @classmethod
    def _some(cls, most: int | None) -> int | None:
        if most == 0:
            raise BadValueError("no runner could ever start", "Use 1 or more.")
        return most


class OfferRule(Offer):
    match: Names = ()
    """Pools whose name fits any of these globs. Omitted, every pool."""
    tags: Names = ()
    """Only those that have all of these tags."""
    exclude: Names = ()
    """But not those whose name fits any of these globs."""
    exclude_tags: Names = ()
    """Nor those that have any of these tags."""


class NodePool(NodeChoice):
    capacity: ResourceMap = {}
    """What runners may request of these nodes. The cluster's capacity holds as well."""
    rates: Rates = {}
    """Replaces the cluster's rates, resource by resource."""
    prepaid: Prepaid | None = None
    """A period for which these nodes are paid already, so that using them costs nothing more."""
    machines: Machines | None = None
    """What `infra` builds for it."""

    @model_validator(mode="after")
    def _prepaid_is_bounded(self) -> Self:
        if self.prepaid and not self.capacity:
            fix = "Set 'capacity' to what was paid for."
            raise BadValueError("it is prepaid, and has no capacity", fix)
        return self


class Agents(Section):
    dcgm_namespace: Namespace | None = None
    """Where NVIDIA's DCGM exporters run. Omitted, GPU usage is not collected."""
    storage_class: ObjectName | None = None
    """For the cluster agent's queue. Omitted, the queue lasts only as long as the agent's pod."""
    verify_kubelets: Flag = True
    """Turn it off where the cluster's CA does not sign kubelets' certificates."""
    ipv6_nodes: Flag = False
    """Whether a node's first address is IPv6."""


class Cluster(PodChoice):
    extends: Names = ()
    """Clusters to inherit from; the last wins."""
    abstract: Flag = False
    """It exists only to be extended."""
    provider: ProviderName = "byo"
    """Whose cloud it runs in: `aws`, `gcp`, `azure`, `byo`, or an installed provider's name."""
    region: str | None = None
    """The provider's name for its region."""
    owner: Name | None = None
    """The team that answers for it. Its alerts are routed by this name."""
    account: str | None = None
    """The account that pays. Omitted, the cluster costs nothing."""
    billing_tags: dict[str, str] | None = None
    """The tags that mark its rows in a bill: by default, `autoscaler-cluster` with its name."""
    weight: Amount = written(1)
    """The operator's weight. At 0 the cluster gets no new runners."""
    capacity: ResourceMap = {}
    """What all runners together may request. An unlisted resource has no ceiling."""
    node_pools: dict[Name, NodePool] = {}
    """Its kinds of node, each with a capacity of its own."""
    rates: Rates = {}
    """Prices for an hour of one CPU, one GiB or one device, from which offers' prices follow."""
    offers: tuple[OfferRule, ...] = ()
    """Offers for many pools at once. Where rules meet, the later wins key by key."""
    exclude: Names = ()
    """Globs of pools that no rule, inherited or not, may offer here."""
    pools: dict[str, Offer] = {}
    """Explicit offers. Each wins, key by key, over any rule."""
    cordoned: Flag = False
    """It takes no runners until `autoscaler cluster uncordon` is run, or this is unset."""
    unreachable_timeout: Seconds | None = None
    """In place of `scheduling`'s."""
    registration_timeout: RegistrationTimeout | None = None
    """In place of `scheduling`'s."""
    trust: Literal["owned", "donated"] = "owned"
    """A donated cluster must qualify, and may not offer a pool that is marked `trust: owned`."""
    delivery: Literal["argocd", "invitation"] | None = None
    """How it gets its manifests; by default, an invitation if it is donated. Argo CD, Kargo and
    `infra` leave such a cluster alone."""
    repairs: Repairs = Repairs()
    """Where its owner hears of a bad node."""
    maintenance: tuple[MaintenanceWindow, ...] = ()
    """Times at which it must be free of jobs."""
    bucket: str | None = None
    """The one of `artifacts.buckets` that is beside it; by default one of its own name."""
    image_mirror: Registry | None = None
    """The prefix through which it pulls from `image_registry`."""
    context: str | None = None
    """Its kubeconfig context, by default the cluster's name."""
    namespace: Namespace = "ci-runners"
    """Where its runners live. Pools that must be kept apart get namespaces that start so."""
    placeholder_image: Image = DEFAULT_PLACEHOLDER_IMAGE
    """What the placeholders of pools that `reserve` run."""
    arc: Arc = Arc()
    """Its ARC controller."""
    stage: Namespace | None = None
    """One of `gitops.promotion.stages`; by default the last."""
    skip: Annotated[tuple[ClusterPart, ...], OneOrMany] = ()
    """The parts that it has already, which `render --out` leaves out."""
    gpu_device_plugin: Flag = False
    """Install NVIDIA's device plugin."""
    network: Network = Network()
    """What its runners may reach."""
    agents: Agents = Agents()
    """Its telemetry agents."""
    infra: ClusterInfra = ClusterInfra()
    """How `infra` builds it."""
    telemetry_port: Count | None = None
    """Its own port on the central collector, in place of the one that follows from its name."""
