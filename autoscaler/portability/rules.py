"""The linter's rules, each with its usual severity and its portable replacement."""

from enum import StrEnum
from typing import Literal, NamedTuple

Severity = Literal["error", "warning", "note"]
WORST_FIRST: tuple[Severity, ...] = ("error", "warning", "note")


class LintRule(StrEnum):
    """The id of a lint rule, as reports and suppression comments spell it."""

    CLOUD_REGISTRY = "cloud-registry"
    BUCKET = "cloud-bucket"
    CLOUD_CLI = "cloud-cli"
    METADATA = "instance-metadata"
    NODE_CREDENTIALS = "node-credentials"
    LONG_LIVED_KEY = "long-lived-key"
    REGION = "hard-coded-region"
    UNSERVED_LABEL = "unserved-label"
    UNKNOWN_LABEL = "unknown-label"
    HOST_PORT = "host-port"
    RESTRICTED_SERVICE = "restricted-service"
    BAD_FILE = "bad-file"
    NOT_FOLLOWED = "not-followed"
    BAD_SUPPRESSION = "bad-suppression"


class Advice(NamedTuple):
    """A rule's usual severity, its summary and its suggested fix."""

    severity: Severity
    summary: str
    fix: str


ADVICE = {
    LintRule.CLOUD_REGISTRY: Advice(
        "warning",
        "An image is in one cloud's registry",
        "Publish it to the fleet's registry (ghcr.io by default). Pull"
        " \"$FLEET_IMAGE_MIRROR/org/image:tag\" in 'run:'; name the registry itself elsewhere.",
    ),
    LintRule.BUCKET: Advice(
        "warning",
        "Data is in one cloud's bucket",
        "Pass files between jobs with the autoscaler's actions/upload and actions/download."
        " For what outlives the run, log in through OIDC.",
    ),
    LintRule.CLOUD_CLI: Advice(
        "warning",
        "A job uses one cloud's tool without OIDC",
        "Move files with the autoscaler's actions/upload and actions/download."
        " For anything else, log in through OIDC first.",
    ),
    LintRule.METADATA: Advice(
        "error",
        "A job reads instance metadata",
        "Read $FLEET_PROVIDER, $FLEET_REGION or $FLEET_CLUSTER.",
    ),
    LintRule.NODE_CREDENTIALS: Advice(
        "error",
        "A job relies on its node's own credentials",
        "Grant 'id-token: write' and log in through OIDC in an earlier step, or use the"
        " autoscaler's actions/upload, actions/download and $FLEET_IMAGE_MIRROR, which need none.",
    ),
    LintRule.LONG_LIVED_KEY: Advice(
        "error",
        "A job holds a long-lived cloud key",
        "Grant 'id-token: write', log in through OIDC, and revoke the key.",
    ),
    LintRule.REGION: Advice(
        "warning",
        "A region is written into a job",
        "Read $FLEET_REGION for the runner's own. For a fixed resource's, log in through OIDC.",
    ),
    LintRule.UNSERVED_LABEL: Advice(
        "error",
        "No pool serves a job's labels",
        "Use a pool's label, add these to a pool's 'labels', or list them with --other-runners.",
    ),
    LintRule.UNKNOWN_LABEL: Advice(
        "note",
        "A job's labels are known only when it runs",
        "Write the labels in 'runs-on', the matrix or an input's default to have them checked.",
    ),
    LintRule.HOST_PORT: Advice(
        "error",
        "A container maps a port of its node",
        "Write only the container's port, or drop 'ports': services are on localhost.",
    ),
    LintRule.RESTRICTED_SERVICE: Advice(
        "error",
        "A restricted pool refuses a service",
        "Give the service a securityContext in the pool's 'job_pod', or use another pool.",
    ),
    LintRule.BAD_FILE: Advice("error", "A file cannot be read", "Fix the file."),
    LintRule.NOT_FOLLOWED: Advice(
        "note",
        "A job calls a file that was not read",
        "Check the path. If the file comes from elsewhere, lint it there.",
    ),
    LintRule.BAD_SUPPRESSION: Advice(
        "warning", "A suppression names no rule", "Write '# autoscaler: ignore[RULE]'."
    ),
}
