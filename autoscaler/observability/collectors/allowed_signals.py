"""Lists the metrics and attributes that an agent may report.

The agents trim their data to this list, and the central collector enforces it.
"""

from dataclasses import dataclass

NODE = "k8s.node.name"
NAMESPACE = "k8s.namespace.name"
POD = "k8s.pod.name"
OBJECT_KIND = "k8s.object.kind"
OBJECT_NAME = "k8s.object.name"
EVENT_REASON = "k8s.event.reason"

LOG_RESOURCE = (NODE, NAMESPACE, POD, "k8s.container.name", OBJECT_KIND, OBJECT_NAME)
LOG_ATTRIBUTES = ("log.iostream", EVENT_REASON, "k8s.event.count")

# The values of `service.name`, which the central collector sets.
METRICS_SERVICE = "cluster-agent"
RUNNER_SERVICE = "runner"
EVENTS_SERVICE = "kubernetes-events"


@dataclass(frozen=True)
class AgentMetric:
    """A metric that an agent may report, with the attributes that it may have."""

    name: str
    attributes: tuple[str, ...]
    """The allowed attributes. None may name a runner's pod, or series would grow with every job."""
    unit: str = ""
    counter: bool = False
    merge: str = "sum"
    """The function that aggregates points that differ only in dropped attributes."""


_GPU = (NODE, "gpu", "GPU_I_ID", "modelName")

NODE_CPU = AgentMetric("k8s.node.cpu.usage", (NODE,), "{cpu}")
NODE_MEMORY = AgentMetric("k8s.node.memory.working_set", (NODE,), "By")
NODE_DISK = AgentMetric("k8s.node.filesystem.available", (NODE, "device"), "By")
POD_CPU = AgentMetric("k8s.pod.cpu.usage", (NODE, NAMESPACE), "{cpu}")
POD_MEMORY = AgentMetric("k8s.pod.memory.working_set", (NODE, NAMESPACE), "By")
SCRAPE_UP = AgentMetric("agent.scrape.up", (NODE, "source", "replica"), merge="min")

KUBELET_METRICS = (NODE_CPU, NODE_MEMORY, NODE_DISK, POD_CPU, POD_MEMORY)
# A GPU that pods share is listed once for each of them, with the same value.
GPU_METRICS = (
    AgentMetric("DCGM_FI_DEV_GPU_UTIL", _GPU, merge="max"),
    AgentMetric("DCGM_FI_DEV_FB_USED", _GPU, merge="max"),
    AgentMetric("DCGM_FI_DEV_XID_ERRORS", _GPU, merge="max"),
)
ARC_METRICS = (
    AgentMetric(
        "controller_runtime_reconcile_errors_total", ("replica", "controller"), counter=True
    ),
    AgentMetric("workqueue_depth", ("replica", "controller", "name")),
)
AGENT_METRICS = (*KUBELET_METRICS, *GPU_METRICS, *ARC_METRICS, SCRAPE_UP)
