"""`autoscaler node`: see which nodes are bad, and put one into quarantine or take it out."""

from typing import Annotated

import typer

from autoscaler.api.nodes import (
    LIST_NODES,
    PROBE_NODE,
    QUARANTINE_NODE,
    RELEASE_NODE,
    NewQuarantine,
    NodeFilter,
    NodeName,
    NodeReport,
)
from autoscaler.cli.options import DEFAULT_SERVER, AsJson, Server, admin_client
from autoscaler.cli.output import console, print_json, say, table

app = typer.Typer(help="See nodes' health, and quarantine or readmit one.", no_args_is_help=True)

Cluster = Annotated[str, typer.Argument(metavar="CLUSTER")]
Node = Annotated[str, typer.Argument(metavar="NODE")]


@app.command("list")
def list_nodes(
    cluster: Annotated[str | None, typer.Argument(metavar="[CLUSTER]")] = None,
    server: Server = DEFAULT_SERVER,
    as_json: AsJson = False,
) -> None:
    """Each cluster's score, and the evidence against any node."""
    reply = admin_client(server).call(LIST_NODES, NodeFilter(cluster=cluster))
    if as_json:
        print_json(reply)
        return
    rows = ((c.name, f"{c.score:.2f}", c.nodes, len(c.quarantined), c.cap) for c in reply.clusters)
    console().print(table(("Cluster", ">Score", ">Nodes", ">Quarantined", ">Cap"), rows))
    for node in reply.nodes:
        say("\n" + "\n".join(describe_node(node)))


@app.command()
def quarantine(
    cluster: Cluster,
    node: Node,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Its owner is told this.")] = "",
    server: Server = DEFAULT_SERVER,
    as_json: AsJson = False,
) -> None:
    """Keep runners off it until you probe or release it."""
    client = admin_client(server)
    request = NewQuarantine(cluster=cluster, node=node, reason=reason)
    _show(client.call(QUARANTINE_NODE, request), as_json)
    for health in client.call(LIST_NODES, NodeFilter(cluster=cluster)).clusters:
        if 0 < health.nodes <= len(health.quarantined):
            fix = "Its runners cannot start until you release one or it gets another."
            say(f"Every known node of {cluster} is in quarantine. {fix}", "yellow", stderr=True)


@app.command()
def probe(
    cluster: Cluster, node: Node, server: Server = DEFAULT_SERVER, as_json: AsJson = False
) -> None:
    """Have it probed now, and readmitted if it passes. 'node list' shows the result."""
    _show(admin_client(server).call(PROBE_NODE, NodeName(cluster=cluster, node=node)), as_json)


@app.command()
def release(
    cluster: Cluster, node: Node, server: Server = DEFAULT_SERVER, as_json: AsJson = False
) -> None:
    """Readmit it with no probe."""
    _show(admin_client(server).call(RELEASE_NODE, NodeName(cluster=cluster, node=node)), as_json)


def _show(reply: NodeReport, as_json: bool) -> None:
    if as_json:
        print_json(reply)
    else:
        say("\n".join(describe_node(reply)))


def describe_node(node: NodeReport) -> list[str]:
    state = {"over_cap": "bad, but over the cap"}.get(node.state, node.state)
    if node.state == "suspect":
        state = f"suspect, with a score of {node.score:.2f}"
    if node.state == "readmitted":
        return [f"{node.node} of {node.cluster} is readmitted, after: {node.summary}"]
    lines = [f"{node.node} of {node.cluster} is {state}: {node.summary}"]
    for item in node.evidence:
        odds = f" ({item.chance:.0%} likely on a healthy node)" if item.chance else ""
        lines.append(f"  {item.at[:19]}Z {item.kind}: {item.what}{odds}")
    if node.state == "quarantined" and node.report:
        last = f" The last one failed: {node.last_probe}" if node.last_probe else ""
        at = f"{node.next_probe[:19]}Z" if node.next_probe else "when you run 'node probe'"
        sent = " and ".join(node.report.sent)
        fate = node.report.problem or (f"sent by {sent}" if sent else "none sent")
        lines += [f"  Next probe: {at}.{last}", f"  Repair report: {fate}"]
    return lines
