"""Secrets are only referred to. None is ever rendered."""

from autoscaler.fleet import Fleet
from autoscaler.manifests.manifest import Manifest, manifest


def fetched_secret(fleet: Fleet, namespace: str, name: str, remote_name: str) -> list[Manifest]:
    """What has External Secrets fill it with all of a remote secret's keys, if that is in use."""
    if fleet.gitops.secret_store is None:
        return []
    spec = {
        "refreshInterval": "1h",
        "secretStoreRef": {"kind": "ClusterSecretStore", "name": fleet.gitops.secret_store},
        "target": {"name": name},
        "dataFrom": [{"extract": {"key": remote_name}}],
    }
    return [manifest("external-secrets.io/v1", "ExternalSecret", name, namespace) | {"spec": spec}]
