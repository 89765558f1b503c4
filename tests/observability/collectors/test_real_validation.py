"""The Collector's own check of every configuration."""

import pytest

from autoscaler.observability.collectors import cluster_agent_config
from tests.support.collector import lacking

pytestmark = pytest.mark.heavy


@pytest.mark.parametrize("part", ["centre", "node_agent"])
def test_it_is_valid(site, part):
    done = getattr(site, part).validate()

    assert done.returncode == 0, done.stderr


def test_the_cluster_agent_is_valid(site):
    config = cluster_agent_config(site.fleet, "east", site.settings)
    absent = lacking(config)
    if ("receivers", "k8s_events") in absent:
        del config["receivers"]["k8s_events"]
        config["receivers"]["otlp"] = {"protocols": {"http": {}}}
        config["service"]["pipelines"]["logs"]["receivers"] = ["otlp"]

    done = site.agent("cluster", config, {}).validate()

    assert done.returncode == 0, f"{done.stderr}\nThis Collector lacks: {absent}"
    if absent:
        pytest.skip(f"all else is valid, but this Collector lacks {absent}")
