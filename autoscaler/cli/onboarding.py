"""`autoscaler cluster`: see how far a cluster is let in, accept its new identity, or cut it off."""

from typing import Annotated

import typer

from autoscaler.cli.options import DEFAULT_SERVER, AsJson, Server, admin_client
from autoscaler.cli.output import print_json, say
from autoscaler.cli.tables import Json
from autoscaler.errors import UserError

app = typer.Typer()

Name = Annotated[str, typer.Argument(metavar="CLUSTER")]


@app.command()
def show(name: Name, server: Server = DEFAULT_SERVER, as_json: AsJson = False) -> None:
    """Its trust, admission and identity."""
    _report(admin_client(server).admission(name), as_json)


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
    seen = client.admission(name)["seen"] or {}
    if uid and seen and seen["uid"] != uid:
        shown = seen["uid"] or "no UID"
        raise UserError(f"{name} shows {shown}, not {uid}. Nothing was changed.")
    _report(client.admit(name, "accept", seen), as_json)


@app.command()
def revoke(
    name: Name,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Shown by status and explain.")] = "",
    server: Server = DEFAULT_SERVER,
    as_json: AsJson = False,
) -> None:
    """Cut it off at once: its gateway tokens die, and its waiting runners are deregistered."""
    _report(admin_client(server).admit(name, "revoke", {"reason": reason}), as_json)
    say(
        "GitHub lets jobs that are running there go on. If you distrust the cluster, cancel them, "
        "and replace the secrets that its pools' jobs can read.",
        stderr=True,
    )


def _report(reply: Json, as_json: bool) -> None:
    if as_json:
        print_json(reply)
    else:
        say("\n".join(describe_admission(reply)))


def describe_admission(reply: Json) -> list[str]:
    stage = "on probation" if (trial := reply["probation"]) else reply["stage"]
    progress = f", after {trial['jobs']} of {trial['needed']} jobs" if trial else ""
    note = f": {reply['note']}" if reply["note"] else ""
    lines = [f"{reply['cluster']} ({reply['trust']}) is {stage}{progress}{note}."]
    if pools := reply["unqualified_pools"]:
        lines.append(f"Until it passes 'cluster qualify', it runs no {', '.join(pools)}.")
    if reply["identity_changed"]:
        lines.append("Its identity has changed, so it gets no runners until that is accepted.")
    for which in ("pinned", "seen") if reply["pinned"] != reply["seen"] else ("pinned",):
        if any((identity := reply[which] or {}).values()):
            ca, uid = (identity[part] or "unknown" for part in ("ca", "uid"))
            lines.append(f"{which.capitalize()}: CA {ca}, kube-system {uid}")
    return lines
