"""`autoscaler cluster cordon`, `drain` and `uncordon`: take a cluster out of service and back."""

import time
from typing import Annotated

import typer

from autoscaler.api.cordons import CORDON, DRAIN, UNCORDON, ClusterCordons, CordonScope, NewCordon
from autoscaler.api.endpoint import NoFields
from autoscaler.api.status import GET_STATUS
from autoscaler.cli.options import DEFAULT_SERVER, AsJson, Server, admin_client
from autoscaler.cli.output import plural, print_json, say
from autoscaler.cli.tables import describe_cordon
from autoscaler.client import AdminClient, ServiceUnavailableError
from autoscaler.errors import UserError

app = typer.Typer(
    help="Admit a cluster, take it out of service, or cut it off.", no_args_is_help=True
)

_POLL_SECONDS = 1

Name = Annotated[str, typer.Argument(metavar="CLUSTER")]
Pool = Annotated[str | None, typer.Option(metavar="NAME", help="Only this pool.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Shown by status and explain.")]
Wait = Annotated[bool, typer.Option("--wait", help="Return once no runner is left there.")]
Timeout = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", min=0, help="Stop waiting after this, and exit 1."),
]


def _command(*, drain: bool, help_text: str) -> None:
    @app.command("drain" if drain else "cordon", help=help_text)
    def run(
        name: Name,
        pool: Pool = None,
        reason: Reason = "",
        wait: Wait = False,
        timeout: Timeout = None,
        server: Server = DEFAULT_SERVER,
        as_json: AsJson = False,
    ) -> None:
        if timeout is not None and not wait:
            raise UserError("--timeout limits --wait. Add --wait.")
        client = admin_client(server)
        request = NewCordon(cluster=name, pool=pool, reason=reason)
        _report(client.call(DRAIN if drain else CORDON, request), as_json)
        if wait:
            wait_until_empty(
                client, name, pool, None if timeout is None else time.monotonic() + timeout
            )


_command(drain=False, help_text="Place no new runners there. Those that it has stay.")
_command(drain=True, help_text="Also move its waiting runners. Running jobs finish.")


@app.command()
def uncordon(
    name: Name, pool: Pool = None, server: Server = DEFAULT_SERVER, as_json: AsJson = False
) -> None:
    """Lift a pool's cordon or drain; without --pool, all of the cluster's."""
    reply = admin_client(server).call(UNCORDON, CordonScope(cluster=name, pool=pool))
    _report(reply, as_json)
    if pool and any(cordon.pool is None for cordon in reply.cordons):
        say(f"That still covers {pool}: uncordon without --pool to lift it.", stderr=True)


def _report(reply: ClusterCordons, as_json: bool) -> None:
    if as_json:
        print_json(reply)
    else:
        lines = map(describe_cordon, reply.cordons)
        say("\n".join(lines) or f"{reply.cluster} is in service.")


def wait_until_empty(
    client: AdminClient, name: str, pool: str | None, deadline: float | None
) -> None:
    last = None
    while progress := _remaining(client, name, pool):
        if progress != last:
            say(f"Waiting: {progress}", stderr=True)
        if deadline is not None and time.monotonic() >= deadline:
            say("Gave up waiting.", stderr=True)
            raise typer.Exit(1)
        last = progress
        time.sleep(_POLL_SECONDS)
    say(f"No runner is left on {name}{f' for {pool}' if pool else ''}.", stderr=True)


def _remaining(client: AdminClient, name: str, pool: str | None) -> str | None:
    try:
        status = client.call(GET_STATUS, NoFields())
    except ServiceUnavailableError:
        return "the service does not answer"
    cluster = next((entry for entry in status.clusters if entry.name == name), None)
    if cluster is None or not any(c.pool in (None, pool) for c in cluster.cordons):
        raise UserError(f"{name} was uncordoned or removed meanwhile, so the wait is over.")
    if status.observing:
        return None
    counts = [o.runners for o in cluster.pools if o.name == pool] if pool else [cluster.runners]
    total, busy = sum(each.total for each in counts), sum(each.busy for each in counts)
    unseen = "" if cluster.reachable else "; the cluster is unreachable"
    return f"{plural(total, 'runner')} left, {busy} busy{unseen}" if total else None
