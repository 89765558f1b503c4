"""The cordons in effect: those that operators set, and those that clusters start with."""

from autoscaler.model.cordons import Cordon
from autoscaler.service.config.fleet_file import FleetSource
from autoscaler.store import Store


async def cordons_in_effect(source: FleetSource, store: Store) -> list[Cordon]:
    starting = [name for name, cluster in source.fleet.clusters.items() if cluster.cordoned]
    cordons, lifted = await store.cordons(), await store.lifted()
    for name in lifted.difference(starting):  # so that setting the key again cordons again
        await store.set_lifted(name, False)
    covered = lifted | {cordon.cluster for cordon in cordons if cordon.pool is None}
    reason = "set in the fleet file"
    return cordons + [
        Cordon(name, None, False, reason, source.loaded_at)
        for name in starting
        if name not in covered
    ]


async def lift(source: FleetSource, store: Store, cluster: str, pool: str | None) -> bool:
    """Without a pool, all of the cluster's. False if there was none."""
    cordons = await cordons_in_effect(source, store)
    lifted = [
        cordon for cordon in cordons if cordon.cluster == cluster and pool in (None, cordon.pool)
    ]
    await store.uncordon(lifted)
    if pool is None:
        await store.set_lifted(cluster, True)
    return bool(lifted)
