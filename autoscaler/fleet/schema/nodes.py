"""Which nodes a pod may use, and what else it is given."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from autoscaler.fleet.overrides import JobPodOverride, RunnerPodOverride
from autoscaler.fleet.problems import BadValueError
from autoscaler.fleet.schema.base import NodeLabelKey, NodeLabelValue, Section
from autoscaler.fleet.schema.timeouts import StartTimeout, UnschedulableTimeout
from autoscaler.fleet.values import Count, DropsBlanks


class Toleration(Section):
    key: NodeLabelKey | None = None
    """The taint's key. Omitted, with `Exists`, it matches every taint."""
    operator: Literal["Equal", "Exists"] = "Equal"
    """Whether the taint's value must equal `value`."""
    value: NodeLabelValue | None = None
    """The taint's value."""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    """Omitted, it matches every effect."""
    toleration_seconds: Count | None = Field(None, alias="tolerationSeconds")
    """How long a `NoExecute` taint is borne."""

    @model_validator(mode="after")
    def _as_kubernetes_demands(self) -> Self:
        if self.operator == "Exists" and self.value:
            raise BadValueError("'Exists' takes no value", "Remove value, or use 'Equal'.")
        if self.operator == "Equal" and not self.key:
            raise BadValueError("'Equal' needs a key", "Add key, or use 'Exists'.")
        if self.toleration_seconds is not None and self.effect != "NoExecute":
            raise BadValueError("tolerationSeconds needs NoExecute", "Add 'effect: NoExecute'.")
        return self


class NodeChoice(Section):
    node_selector: Annotated[dict[NodeLabelKey, NodeLabelValue], DropsBlanks] = {}
    """Labels that a node must have. Later wins: cluster, pool, node pool, offer."""
    tolerations: tuple[Toleration, ...] = ()
    """Taints to bear. Those of the cluster, the pool, the node pool and the offer add up."""


class PodChoice(NodeChoice):
    runner_pod: RunnerPodOverride = {}
    """Free-form changes to the runner's pod. Later wins: cluster, pool, offer."""
    job_pod: JobPodOverride = {}
    """The same for the job's pod, in the Kubernetes modes. Its container is called `$job`."""
    unschedulable_timeout: UnschedulableTimeout | None = None
    """In place of `scheduling`'s. An offer's wins, else the longer of the cluster's and pool's."""
    start_timeout: StartTimeout | None = None
    """Likewise."""
