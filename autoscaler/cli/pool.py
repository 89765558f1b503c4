"""`autoscaler pool`: act on a pool in every cluster."""

import time
from contextlib import ExitStack
from typing import Annotated

import typer

from autoscaler.api.cordons import CORDON, DRAIN, UNCORDON, CordonScope, NewCordon
from autoscaler.api.endpoint import NoFields
from autoscaler.api.pools import DELETE_SCALE_SET, RETRY_TEMPLATE, PoolName
from autoscaler.api.status import GET_STATUS, ClusterStatus
from autoscaler.cli.cluster import Timeout, wait_until_empty
from autoscaler.cli.options import DEFAULT_SERVER, AsJson, Server, admin_client
from autoscaler.cli.output import print_json, say
from autoscaler.client import AdminClient
from autoscaler.errors import UserError, suggest

app = typer.Typer(help="Act on a pool in every cluster.", no_args_is_help=True)

_REASON = "its scale set is being recreated"
_CREATION_SECONDS = 60


@app.command()
def recreate(
    pool: Annotated[str, typer.Argument(metavar="POOL")],
    timeout: Timeout = None,
    server: Server = DEFAULT_SERVER,
) -> None:
    """Replace the pool's scale set, once its running jobs end. Its other jobs wait meanwhile."""
    client = admin_client(server)
    status = client.call(GET_STATUS, NoFields())
    pools = {entry.name: entry.scale_set_id for entry in status.pools}
    if pool not in pools:
        raise UserError(f"no pool is called '{pool}'. {suggest(pool, pools)}")
    if pools[pool] is None:
        raise UserError(f"{pool} has no scale set to replace. 'autoscaler status' says why.")
    clusters = [c for c in status.clusters if any(offer.name == pool for offer in c.pools)]
    with ExitStack() as undo:  # also on Ctrl-C, and on giving up
        for cluster in clusters:
            undo.callback(_restore, client, cluster, pool)
            client.call(DRAIN, NewCordon(cluster=cluster.name, pool=pool, reason=_REASON))
        deadline = None if timeout is None else time.monotonic() + timeout
        for cluster in clusters:
            wait_until_empty(client, cluster.name, pool, deadline)
        old = client.call(DELETE_SCALE_SET, PoolName(pool=pool)).deleted
        say(f"Deleted scale set {old}.")
        say(f"Scale set {_successor(client, pool, old)} now serves {pool}.")


@app.command()
def retry(
    pool: Annotated[str, typer.Argument(metavar="POOL")],
    server: Server = DEFAULT_SERVER,
    as_json: AsJson = False,
) -> None:
    """Give the pool's template another trial wherever it was found bad."""
    report = admin_client(server).call(RETRY_TEMPLATE, PoolName(pool=pool))
    if as_json:
        print_json(report)
    elif report.clusters:
        say(f"The template of {pool} is on trial again on {', '.join(report.clusters)}.")
    else:
        say(f"Nothing is held against the template of {pool}.")


def _restore(client: AdminClient, cluster: ClusterStatus, pool: str) -> None:
    before = next((c for c in cluster.cordons if c.pool == pool), None)
    if before and before.reason != _REASON:
        request = NewCordon(cluster=cluster.name, pool=pool, reason=before.reason)
        client.call(DRAIN if before.drain else CORDON, request)
    else:
        client.call(UNCORDON, CordonScope(cluster=cluster.name, pool=pool))


def _successor(client: AdminClient, pool: str, old: int) -> int | None:
    for _ in range(_CREATION_SECONDS):
        for entry in client.call(GET_STATUS, NoFields()).pools:
            if entry.name == pool and entry.listening and entry.scale_set_id != old:
                return entry.scale_set_id
        time.sleep(1)
    say(
        "The service keeps trying to create the new one; 'autoscaler status' says why.", stderr=True
    )
    raise typer.Exit(1)
