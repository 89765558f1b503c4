"""The node selection and pod settings that clusters, pools and offers all accept."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from autoscaler.fleet.overrides import JobPodOverride, RunnerPodOverride
from autoscaler.fleet.problems import BadValueError
from autoscaler.fleet.schema.base import NodeLabelKey, NodeLabelValue, Section
from autoscaler.fleet.schema.timeouts import StartTimeout, UnschedulableTimeout
from autoscaler.fleet.values import Count, DropsBlanks


class Toleration(Section):
    """A Kubernetes toleration, which lets a pod run on nodes with a matching taint."""

    key: NodeLabelKey | None = None
    """The taint's key. With `operator: Exists` and no key, the toleration matches every taint."""
    operator: Literal["Equal", "Exists"] = "Equal"
    """`Equal` requires the taint's value to equal `value`. `Exists` accepts any value."""
    value: NodeLabelValue | None = None
    """The taint's value."""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    """The taint effect to match. Without it, the toleration matches every effect."""
    toleration_seconds: Count | None = Field(None, alias="tolerationSeconds")
    """How many seconds the pod may stay on a node after the node gets a `NoExecute` taint."""

    @model_validator(mode="after")
    def _as_kubernetes_demands(self) -> Self:
        if self.operator == "Exists" and self.value:
            raise BadValueError("'Exists' takes no value", "Remove value, or use 'Equal'.")
        if self.operator == "Equal" and not self.key:
            raise BadValueError("'Equal' needs a key", "Add key, or use 'Exists'.")
        if self.toleration_seconds is not None and self.effect != "NoExecute":
            raise BadValueError("tolerationSeconds needs NoExecute", "Add 'effect: NoExecute'.")
        return self


class NodeSettings(Section):
    """The node selector and tolerations that decide which nodes a pod may run on."""

    node_selector: Annotated[dict[NodeLabelKey, NodeLabelValue], DropsBlanks] = {}
    """Labels that a node must have. They are merged in the order cluster, pool, node pool, offer,
    and the later value wins."""
    tolerations: tuple[Toleration, ...] = ()
    """Tolerations for the pods. Those of the cluster, pool, node pool and offer are all applied."""


class PodSettings(NodeSettings):
    """The pod overrides and timeouts that a cluster, a pool or an offer may set."""

    runner_pod: RunnerPodOverride = {}
    """Free-form changes to the runner's pod. They are applied in the order cluster, pool, offer,
    and the later value wins."""
    job_pod: JobPodOverride = {}
    """Free-form changes to the job's pod in the Kubernetes modes, applied in the same order as
    `runner_pod`. The job's container is called `$job`."""
    unschedulable_timeout: UnschedulableTimeout | None = None
    """How long a pod may wait for a node, quota or image. Overrides
    `scheduling.unschedulable_timeout`. An offer's value wins; otherwise the longer of the cluster's
    and the pool's applies."""
    start_timeout: StartTimeout | None = None
    """How long a runner may take to start once it has a node. Overrides `scheduling.start_timeout`.
    An offer's value wins; otherwise the longer of the cluster's and the pool's applies."""
