"""Renders ExternalSecrets. The values of Secrets are never rendered."""

from autoscaler.fleet import Fleet
from autoscaler.manifests.manifest import Manifest, manifest


def fetched_secret(fleet: Fleet, namespace: str, name: str, remote_name: str) -> list[Manifest]:
    """An ExternalSecret that copies all keys of a remote secret, if `gitops.secret_store` is
    set."""
    if fleet.gitops.secret_store is None:
        return []
    spec = {
        "refreshInterval": "1h",
        "secretStoreRef": {"kind": "ClusterSecretStore", "name": fleet.gitops.secret_store},
        "target": {"name": name},
        "dataFrom": [{"extract": {"key": remote_name}}],
    }
    return [manifest("external-secrets.io/v1", "ExternalSecret", name, namespace) | {"spec": spec}]
