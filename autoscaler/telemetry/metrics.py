"""The status report in Prometheus' format. No job, branch or runner name becomes a label."""

from collections.abc import Iterator, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector


class _StatusCollector(Collector):
    def __init__(self, status: Mapping[str, Any]) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        queued = _gauge("jobs_queued", "Jobs that webhooks say are waiting.", "pool")
        listening = _gauge("pool_listening", "1 while the message session is held.", "pool")
        for pool in self._status["pools"]:
            queued.add_metric([pool["name"]], pool["queued"])
            listening.add_metric([pool["name"]], pool["listening"])

        reachable = _gauge("cluster_reachable", "1 while the cluster is in sight.", "cluster")
        runners = _gauge("runners", "Runners by state.", "cluster", "pool", "state")
        ended = CounterMetricFamily(
            "autoscaler_jobs_ended", "Jobs by how they ended.", labels=["cluster", "pool", "result"]
        )
        for cluster in self._status["clusters"]:
            reachable.add_metric([cluster["name"]], bool(cluster["reachable"]))
            for offer in cluster["pools"]:
                for state, count in offer["runners"].items():
                    runners.add_metric([cluster["name"], offer["name"], state], count)
                for result, count in offer["jobs_ended"].items():
                    ended.add_metric([cluster["name"], offer["name"], result], count)

        credit = _gauge("credit_left", "Credit that can be spent today.", "account")
        unknown = _gauge("balance_unknown", "1 while its balance is lost.", "account")
        for account in self._status["accounts"]:
            unknown.add_metric([account["name"]], account["balance_unknown"])
            credit.add_metric([account["name"]], account["credit_left"])
        yield from (queued, listening, reachable, runners, ended, credit, unknown)


def _gauge(name: str, description: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"autoscaler_{name}", description, labels=labels)


def exposition(status: Mapping[str, Any]) -> bytes:
    registry = CollectorRegistry()
    registry.register(_StatusCollector(status))
    return generate_latest(registry)
