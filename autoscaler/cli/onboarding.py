"""`autoscaler cluster show`, `accept` and `revoke`, which manage how far a cluster is let in."""

from typing import Annotated

import typer

from autoscaler.api.onboarding import (
    ACCEPT_IDENTITY,
    GET_ADMISSION,
    REVOKE,
    ClusterAdmission,
    ClusterName,
    Revocation,
    SeenIdentity,
)
from autoscaler.cli.options import DEFAULT_SERVER, AsJson, Server, admin_client
from autoscaler.cli.output import print_json, say
from autoscaler.errors import UserError

app = typer.Typer()

Name = Annotated[str, typer.Argument(metavar="CLUSTER")]


@app.command()
def show(name: Name, server: Server = DEFAULT_SERVER, as_json: AsJson = False) -> None:
    """Its trust, admission and identity."""
    _report(admin_client(server).call(GET_ADMISSION, ClusterName(cluster=name)), as_json)


@app.command()
def accept(
    name: Name,
    uid: Annotated[
        str | None, typer.Option(help="Refuse unless its kube-system has this UID.")
    ] = None,
    server: Server = DEFAULT_SERVER,
    as_json: AsJson = False,
) -> None:
    """Pin the identity that it shows now, after it was rebuilt or its CA was replaced."""
    client = admin_client(server)
    seen = client.call(GET_ADMISSION, ClusterName(cluster=name)).seen
    if uid and seen and seen.uid != uid:
        shown = seen.uid or "no UID"
        raise UserError(f"{name} shows {shown}, not {uid}. Nothing was changed.")
    request = SeenIdentity(cluster=name, ca=seen and seen.ca, uid=seen and seen.uid)
    _report(client.call(ACCEPT_IDENTITY, request), as_json)


@app.command()
def revoke(
    name: Name,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Shown by status and explain.")] = "",
    server: Server = DEFAULT_SERVER,
    as_json: AsJson = False,
) -> None:
    """Cut it off at once: its gateway tokens die, and its waiting runners are deregistered."""
    _report(admin_client(server).call(REVOKE, Revocation(cluster=name, reason=reason)), as_json)
    say(
        "GitHub lets jobs that are running there go on. If you distrust the cluster, cancel them, "
        "and replace the secrets that its pools' jobs can read.",
        stderr=True,
    )


def _report(reply: ClusterAdmission, as_json: bool) -> None:
    if as_json:
        print_json(reply)
    else:
        say("\n".join(describe_admission(reply)))


def describe_admission(reply: ClusterAdmission) -> list[str]:
    stage = "on probation" if (trial := reply.probation) else reply.stage
    progress = f", after {trial.jobs} of {trial.needed} jobs" if trial else ""
    note = f": {reply.note}" if reply.note else ""
    lines = [f"{reply.cluster} ({reply.trust}) is {stage}{progress}{note}."]
    if pools := reply.unqualified_pools:
        lines.append(f"Until it passes 'cluster qualify', it runs no {', '.join(pools)}.")
    if reply.identity_changed:
        lines.append("Its identity has changed, so it gets no runners until that is accepted.")
    seen = reply.seen if reply.seen != reply.pinned else None
    for label, identity in (("Pinned", reply.pinned), ("Seen", seen)):
        if identity and (identity.ca or identity.uid):
            ca, uid = identity.ca or "unknown", identity.uid or "unknown"
            lines.append(f"{label}: CA {ca}, kube-system {uid}")
    return lines
