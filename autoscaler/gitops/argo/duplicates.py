"""Removes duplicate objects when two of the fleet's clusters are the same API server.

Otherwise two Applications would keep overwriting each other.
"""

from collections.abc import Iterable
from dataclasses import replace

from autoscaler.gitops.argo.deliveries import PartDelivery


def deduplicated(deliveries: Iterable[PartDelivery]) -> tuple[list[PartDelivery], list[str]]:
    """Keep each object or Helm release in the first Application that has it.

    Also returns a warning wherever a dropped copy differs from the one that is kept.
    """
    owners: dict[tuple[object, ...], tuple[PartDelivery, object]] = {}
    losses: dict[tuple[str | None, str | None], str] = {}

    def claim(delivery: PartDelivery, thing: object, kind: str, namespace: str, name: str) -> bool:
        key = (*delivery.destination.values(), kind, namespace, name)
        owner, theirs = owners.setdefault(key, (delivery, thing))
        if theirs != thing:
            losses.setdefault((owner.cluster, delivery.cluster), f"{kind} {name}")
        return owner is delivery

    remaining = []
    for delivery in deliveries:
        part, chart = delivery.part, delivery.part.chart
        manifests = [
            m
            for m in part.manifests
            if claim(
                delivery, m, m["kind"], m["metadata"].get("namespace", ""), m["metadata"]["name"]
            )
        ]
        if chart and not claim(delivery, chart, "release", part.namespace, chart.release):
            chart = None
        if chart or (not part.chart and (manifests or not part.manifests)):
            remaining.append(replace(delivery, part=replace(part, manifests=manifests)))
    notes = [
        f"{owner} and {other} have one context, so {other} gets {owner}'s {what}. Give each its "
        "own 'namespace', and let only one of them have the add-ons."
        for (owner, other), what in losses.items()
    ]
    return remaining, notes
