"""Renders the ExternalSecrets for Kargo's Git credentials and its token for the admin API."""

from typing import Any

from autoscaler.fleet import Fleet
from autoscaler.gitops.secrets import fetched_secret
from autoscaler.manifests.manifest import Manifest

GIT_SECRET = "kargo-git"
TOKEN_SECRET = "autoscaler-read-token"
TOKEN_KEY = "READ_TOKEN"


def credentials(fleet: Fleet) -> list[Manifest]:
    project = fleet.gitops.promotion.project
    git = fetched_secret(fleet, project, GIT_SECRET, GIT_SECRET)
    for secret in git:
        labels = {"kargo.akuity.io/cred-type": "git"}
        secret["spec"]["target"]["template"] = {"metadata": {"labels": labels}}
    source = chart_setting(fleet, "secret", "name") or "autoscaler"
    token = fetched_secret(fleet, project, TOKEN_SECRET, source)
    for secret in token:  # fetch only that key, since the remote secret also holds the App's key
        del secret["spec"]["dataFrom"]
        remote = {"key": source, "property": TOKEN_KEY}
        secret["spec"]["data"] = [{"secretKey": TOKEN_KEY, "remoteRef": remote}]
    return [*git, *token]


def chart_setting(fleet: Fleet, section: str, key: str) -> Any:
    """A value that the operator has set for the autoscaler's chart, or None."""
    values = fleet.gitops.hub.values.autoscaler.get(section)
    return values.get(key) if isinstance(values, dict) else None
