"""Endpoints that report on node health, and put a node into quarantine or take it out."""

from pydantic import Field

from autoscaler.api.endpoint import Endpoint, Number, Reply, Request, Timestamp


class NodeFilter(Request):
    """The cluster whose nodes to list, or none for every cluster."""

    cluster: str | None = None


class NodeName(Request):
    """The node to act on."""

    cluster: str
    node: str


class NewQuarantine(NodeName):
    """Why a node is put into quarantine. Its owner is told the reason."""

    reason: str = Field("", max_length=500)


class NodeEvidence(Reply):
    """One failure that counts against a node. `chance` is how likely it is on a healthy node."""

    at: Timestamp
    kind: str
    what: str
    job_id: int | None
    url: str | None
    chance: Number | None


class RepairReportStatus(Reply):
    """The channels by which a node's repair report was sent, or why it was not."""

    id: str
    sent: list[str]
    problem: str | None


class NodeReport(Reply):
    """A node that is `quarantined`, `readmitted`, `suspect`, or bad but `over_cap`.

    Only a list gives `score`. Only a node that has been in quarantine has the fields after it.
    """

    cluster: str
    node: str
    state: str
    cause: str
    summary: str
    evidence: list[NodeEvidence]
    score: Number | None = None
    since: Timestamp | None = None
    strikes: int | None = None
    next_probe: Timestamp | None = None
    last_probe: str | None = None
    report: RepairReportStatus | None = None


class Health(Reply):
    """The health of a cluster's nodes. `cap` is how many may be quarantined automatically."""

    score: Number
    nodes: int
    quarantined: list[str]
    over_cap: int
    cap: int


class ClusterHealth(Health):
    """The health of a cluster's nodes, together with the cluster's name."""

    name: str


class NodeList(Reply):
    """Each cluster's health, and the nodes that have evidence against them."""

    clusters: list[ClusterHealth]
    nodes: list[NodeReport]


LIST_NODES = Endpoint(
    "GET",
    "/api/v1/nodes",
    request=NodeFilter,
    reply=NodeList,
    summary="List each cluster's health and its bad nodes, as `node list` does.",
)
QUARANTINE_NODE = Endpoint(
    "POST",
    "/api/v1/clusters/{cluster}/nodes/{node}/quarantine",
    request=NewQuarantine,
    reply=NodeReport,
    summary="Keep runners off a node until it is probed or released.",
)
PROBE_NODE = Endpoint(
    "POST",
    "/api/v1/clusters/{cluster}/nodes/{node}/probe",
    request=NodeName,
    reply=NodeReport,
    summary="Probe a quarantined node now, and readmit it if it passes.",
)
RELEASE_NODE = Endpoint(
    "POST",
    "/api/v1/clusters/{cluster}/nodes/{node}/release",
    request=NodeName,
    reply=NodeReport,
    summary="Readmit a quarantined node without a probe.",
)
ENDPOINTS = (LIST_NODES, QUARANTINE_NODE, PROBE_NODE, RELEASE_NODE)
