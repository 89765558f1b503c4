"""Helpers that build stock scale sets, and render the pods of an imported fleet."""

import json

from autoscaler.fleet.overrides import MERGE_KEYS
from autoscaler.fleet.schema.pools import DEFAULT_RUNNER_IMAGE
from autoscaler.manifests.templates import Templates
from autoscaler.migration.importing import InputFile, import_fleet

URL = "https://github.com/example-org"
SIZE = {"cpu": "8", "memory": "16Gi"}


def values(name="linux", runner=None, spec=None, **keys):
    container = {
        "name": "runner",
        "image": DEFAULT_RUNNER_IMAGE,
        "command": ["/home/runner/run.sh"],
        "resources": {"requests": SIZE, "limits": SIZE},
    } | (runner or {})
    spec = dict(spec or {})
    spec["containers"] = [container, *spec.get("containers", ())]
    return {"githubConfigUrl": URL, "runnerScaleSetName": name, "template": {"spec": spec}} | keys


def imported(prefixes=None, **clusters):
    sources = [
        InputFile(cluster, f"{cluster}.json", json.dumps(documents).encode())
        for cluster, documents in clusters.items()
    ]
    return import_fleet(sources, prefixes=prefixes)


def said(result, kind):
    return "\n".join(f"{n.message} {n.subjects}" for n in result.notes if n.kind == kind)


def pod_of(result, pool="linux", cluster="a"):
    return Templates(result.fleet, cluster, pool).pod_template()["template"]


def leaves(value, path="", key=""):
    """Each value by its path, in which a list's item goes by its name."""
    if isinstance(value, list) and key in MERGE_KEYS:
        value = {item[MERGE_KEYS[key]]: item for item in value}
    if not (isinstance(value, dict) and value):
        return {path: value}
    return {p: leaf for k, v in value.items() for p, leaf in leaves(v, f"{path}/{k}", k).items()}
