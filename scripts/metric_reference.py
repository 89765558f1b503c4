"""Print docs/reference/metrics.md from the catalogue."""

from autoscaler.telemetry.catalogue import MAIN_TARGET, METRICS, PLACE, Metric, MetricScope

HEAD = f"""\
# Metrics

Generated from `autoscaler/telemetry/catalogue.py` by `make docs`.
[Telemetry](../concepts/telemetry.md) says
how to collect them.

Each row gives the name in Prometheus, whether scraped or sent through a collector, and below it
the name in OTLP. A dot in an attribute's name becomes `_` in Prometheus. *Place* stands for
`cluster`, `k8s.cluster.name` and `cloud.provider`. The first two have the same value: one joins
these metrics with each other, and one with the [agents'](collectors.md). `target` is a GitHub
target's name, or `{MAIN_TARGET}`. Money is in the fleet's currency.
[Scheduling](../concepts/scheduling.md)
explains the reasons for waiting and for being passed over, and
[failures](../operations/failures.md#jobs-lost-to-the-infrastructure) the results.
"""
SECTIONS = {
    MetricScope.FLEET: "## The fleet\n\nOnly the leader reports these.",
    MetricScope.REPLICA: "## Each replica\n\nEach counts what it has itself seen, from its start.",
}


def row(metric: Metric) -> str:
    attributes = ", ".join(f"`{name}`" for name in metric.attributes)
    attributes = attributes.replace(", ".join(f"`{name}`" for name in PLACE), "*place*")
    bounds = ", ".join(f"{bound:g}" for bound in metric.buckets)
    meaning = metric.description + (bounds and f" Buckets: {bounds}.")
    names = f"`{metric.prometheus_name}`<br>`{metric.name}`"
    return f"| {names} | {metric.kind} | {attributes} | {meaning} |"


def main() -> None:
    print(HEAD, end="")
    for scope, heading in SECTIONS.items():
        print(f"\n{heading}\n\n| Name | Type | Attributes | Meaning |\n|---|---|---|---|")
        print("\n".join(row(metric) for metric in METRICS if metric.scope is scope))


if __name__ == "__main__":
    main()
