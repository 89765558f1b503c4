"""Everything that one cluster needs besides ARC's controller chart."""

import io
import json
from collections.abc import Iterable
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.resolver import VersionedResolver

from autoscaler.fleet import Fleet
from autoscaler.gitops.manifest import Manifest, manifest
from autoscaler.gitops.rbac import access
from autoscaler.gitops.templates import RUNNER_ACCOUNT, pod_template
from autoscaler.model.objects import SYSTEM_NAMESPACE

_POD_SECURITY = "pod-security.kubernetes.io/enforce"


def cluster_manifests(fleet: Fleet, name: str) -> list[Manifest]:
    """In an order that `kubectl apply` can follow."""
    cluster = fleet.clusters[name]
    return [
        manifest("v1", "Namespace", SYSTEM_NAMESPACE, labels={_POD_SECURITY: "restricted"}),
        # Not `restricted`: workflows expect sudo, as on GitHub's own runners.
        manifest("v1", "Namespace", cluster.namespace, labels={_POD_SECURITY: "baseline"}),
        manifest("v1", "ServiceAccount", RUNNER_ACCOUNT, cluster.namespace)
        | {"automountServiceAccountToken": False},
        *access(cluster),
        *(pod_template(fleet, name, pool) for pool in sorted(cluster.pools)),
    ]


class _KubernetesResolver(VersionedResolver):
    """Kubernetes reads YAML 1.1, where an unquoted `on` or `no` is not text."""

    @property
    def processing_version(self) -> Any:
        return 1, 1


def to_yaml(manifests: Iterable[Manifest]) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.Resolver = _KubernetesResolver
    yaml.default_flow_style, yaml.explicit_start, yaml.width = False, True, 200
    yaml.representer.sort_base_mapping_type_on_output = False
    text = io.StringIO()
    # Through JSON, so that shared values are written out instead of as aliases.
    yaml.dump_all(json.loads(json.dumps(list(manifests))), text)
    return text.getvalue()
