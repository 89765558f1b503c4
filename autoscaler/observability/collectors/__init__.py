"""OpenTelemetry Collector configurations: two agents per cluster, and the central collector."""

from autoscaler.fleet import Fleet
from autoscaler.manifests.yaml_text import to_yaml
from autoscaler.observability.collectors.agents import cluster_agent_config, node_agent_config
from autoscaler.observability.collectors.central import central_collector_config
from autoscaler.observability.collectors.settings import (
    Backend,
    CollectorSettings,
    agent_ports,
    collector_notes,
)

__all__ = [
    "Backend",
    "CollectorSettings",
    "agent_ports",
    "central_collector_config",
    "cluster_agent_config",
    "collector_files",
    "collector_notes",
    "node_agent_config",
]


def collector_files(fleet: Fleet, settings: CollectorSettings) -> dict[str, str]:
    """Each file's text, by its path within the collectors' folder."""
    configs = {"centre.yaml": central_collector_config(fleet, settings)}
    for name in sorted(fleet.clusters):
        configs[f"clusters/{name}/node-agent.yaml"] = node_agent_config(fleet, name, settings)
        configs[f"clusters/{name}/cluster-agent.yaml"] = cluster_agent_config(fleet, name, settings)
    return {path: to_yaml([config]) for path, config in configs.items()}
