"""What follows from a cluster, a pool and an offer together: size, price and namespace."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from autoscaler.fleet.names import namespace_name
from autoscaler.fleet.overrides import Pod, added_containers, overridden, requests_of
from autoscaler.fleet.quantities import Resources, added, in_node_pool, priced_units
from autoscaler.fleet.schema.accounts import Prepaid
from autoscaler.fleet.schema.clusters import Cluster, Offer
from autoscaler.fleet.schema.pools import Pool


class PodTerms(NamedTuple):
    size: Resources
    """What all of its containers request, sidecars included."""
    node_pool: str | None
    overrides: tuple[Pod, ...]


@dataclass(frozen=True)
class Terms:
    offer: Offer
    namespace: str
    runner_pod: PodTerms
    job_pod: PodTerms | None
    size: Resources
    """What one runner takes of each of the cluster's ceilings."""
    price_per_hour: Decimal
    unpriced: tuple[str, ...]
    """The resources that need a rate, and have none."""
    savings: tuple[tuple[Prepaid, Decimal], ...] = ()
    """What comes off the price while a node pool is prepaid."""

    def price_on(self, day: date) -> Decimal:
        saved = sum(saving for prepaid, saving in self.savings if prepaid.covers(day))
        return self.price_per_hour - saved

    def is_prepaid(self, day: date) -> bool:
        return any(prepaid.covers(day) for prepaid, _ in self.savings) and not self.price_on(day)


def ceilings_of(cluster: Cluster) -> Resources:
    node_pools = (in_node_pool(nodes.capacity, name) for name, nodes in cluster.node_pools.items())
    return added(cluster.capacity, *node_pools)


def terms_of(cluster: Cluster, pool: Pool, offer: Offer, other_group: str | None = None) -> Terms:
    """`other_group` is the pool's runner group, if that is not its target's."""
    layers = cluster, pool, offer
    runner_size, job_pod = pool.resources, None
    if pool.container_mode == "dind":
        runner_size = added(pool.resources, pool.dind.resources)
    elif pool.has_job_pod:
        runner_size = pool.runner_resources
        job_pod = _pod(pool.resources, offer.node_pool, [layer.job_pod for layer in layers])
    # In the other modes, the job runs on the runner's node.
    apart = offer.runner_node_pool if pool.container_mode == "kubernetes-novolume" else None
    runner_pod = _pod(runner_size, apart or offer.node_pool, [layer.runner_pod for layer in layers])

    pods = [pod for pod in (runner_pod, job_pod) if pod]
    size = added(*(added(pod.size, in_node_pool(pod.size, pod.node_pool)) for pod in pods))
    price, unpriced = Decimal(0), tuple[str, ...]()
    if cluster.account and offer.price_per_hour is not None:
        price = offer.price_per_hour
    elif cluster.account:
        price, unpriced = _derived_price(cluster, pods)
    namespace = _namespace(cluster, pool, other_group)
    savings = _savings(cluster, offer, pods) if cluster.account else ()
    return Terms(offer, namespace, runner_pod, job_pod, size, price, unpriced, tuple(savings))


def _savings(
    cluster: Cluster, offer: Offer, pods: list[PodTerms]
) -> Iterator[tuple[Prepaid, Decimal]]:
    """A price that is written out cannot be split between pods, so it goes with the job's."""
    for pod in pods if offer.price_per_hour is None else pods[-1:]:
        if (nodes := cluster.node_pools.get(pod.node_pool or "")) and nodes.prepaid:
            written = offer.price_per_hour
            yield nodes.prepaid, _derived_price(cluster, [pod])[0] if written is None else written


def _pod(own: Resources, node_pool: str | None, overrides: list[Pod]) -> PodTerms:
    extras = [(requests_of(c), lasts) for c, lasts in added_containers(overridden({}, overrides))]
    size = added(own, *(requests for requests, lasts in extras if lasts))
    for requests, _ in extras:  # a pod is as large as its largest init container, if that is more
        size |= {name: amount for name, amount in requests.items() if amount > size.get(name, 0)}
    return PodTerms(size, node_pool, tuple(overrides))


def _derived_price(cluster: Cluster, pods: list[PodTerms]) -> tuple[Decimal, tuple[str, ...]]:
    """Memory may go unpriced, as part of a CPU's rate. A GPU may not, nor may a whole pod."""
    costs, unpriced = [], []
    for pod in pods:
        nodes = cluster.node_pools.get(pod.node_pool or "")
        rates = cluster.rates | (nodes.rates if nodes else {})
        rated = [
            rates[name] * priced_units(name, n) for name, n in pod.size.items() if name in rates
        ]
        unrated = [name for name, amount in pod.size.items() if amount and name not in rates]
        unpriced += [name for name in unrated if "/" in name] if rated else unrated or ["cpu"]
        costs += rated
    return Decimal(f"{sum(costs, Decimal(0)).normalize():f}"), tuple(dict.fromkeys(unpriced))


def _namespace(cluster: Cluster, pool: Pool, other_group: str | None) -> str:
    """A job may be able to read its namespace's Secrets, so only like pools share one."""
    usual = ("none", "any", None, pool.usual_pod_security)
    keywords = (pool.container_mode, pool.trust, pool.pod_security)
    unusual = tuple(word for word in keywords if word and word not in usual)
    return namespace_name(cluster.namespace, unusual, (pool.github_target, other_group))
