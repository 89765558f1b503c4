"""Warns of risky differences between a new render and the one already in the folder."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from autoscaler.gitops.argo.applications import CLUSTERS_FILE, HUB_FILE, ROOT_FOLDER
from autoscaler.gitops.argo.deliveries import ARC
from autoscaler.gitops.folder import Files
from autoscaler.manifests.notes import on_clusters

_SETS = f"{ROOT_FOLDER}/{CLUSTERS_FILE}"
_HUB = f"{ROOT_FOLDER}/{HUB_FILE}"


def change_notes(folder: Path, files: Files) -> Iterator[str]:
    yield from _arc_notes(folder, files)
    held, wanted = "", str(files[_HUB])
    with suppress(OSError, ValueError):
        held = (folder / _HUB).read_text(encoding="utf-8-sig")
    if held == wanted:
        return
    before, after = _autoscaler_namespace(held), _autoscaler_namespace(wanted)
    if before and after and before != after:
        yield (
            f"the autoscaler moves from {before} to {after}, but the chart's Valkey would start "
            "there with no ledger, and the old replicas may go on running. Put "
            "gitops.hub.namespace back, or follow 'Moving it' in docs/reference/hub.md."
        )
    elif before and not after:
        yield (
            f"the autoscaler in {before} goes on running, with the fleet as it was. Delete its "
            "Deployment before you start another."
        )


def _autoscaler_namespace(text: str) -> str | None:
    with suppress(YAMLError, LookupError, TypeError, ValueError):
        for item in YAML(typ="safe").load_all(text):
            if item["metadata"]["name"] == "autoscaler-hub-autoscaler":
                return str(item["spec"]["destination"]["namespace"])
    return None


def _arc_notes(folder: Path, files: Files) -> Iterator[str]:
    """Warn when the render would install, move or upgrade ARC.

    ARC deletes every stock scale set of another minor version, and Argo CD replaces an install that
    has the same names without asking.
    """
    held, wanted = "", str(files[_SETS])
    with suppress(OSError, ValueError):
        held = (folder / _SETS).read_text(encoding="utf-8-sig")
    if held == wanted:
        return
    (before, old_namespaces), (after, namespaces) = _installs(held), _installs(wanted)
    yield from on_clusters(
        [c for c in namespaces if old_namespaces.get(c, namespaces[c]) != namespaces[c]],
        "ARC gets another namespace, but the old controller is never pruned, and two would act on "
        "the same runners. Put arc.namespace back, or delete the old Deployment once you merge.",
    )
    for version in sorted(set(after.values())):
        minor, clusters = _minor(version), [c for c in after if after[c] == version]
        yield from on_clusters(
            [c for c in clusters if c not in before],
            f"Argo CD will install ARC {version} over or beside any that is there, and it deletes "
            f"every stock scale set that is not of {minor}. If a cluster has ARC already, add arc "
            "to its 'skip' before you merge.",
        )
        yield from on_clusters(
            [c for c in clusters if _minor(before.get(c, version)) != minor],
            f"Argo CD will move ARC to {version}, which deletes every stock scale set that is not "
            f"of {minor}. To hold a cluster back, set its arc.version before you merge.",
        )


def _installs(text: str) -> tuple[dict[str, str], dict[str, str]]:
    """Read ARC's version and namespace for each cluster, keyed by Argo CD's name for the cluster.

    A malformed file gives none.
    """
    with suppress(YAMLError, LookupError, TypeError, ValueError, AttributeError):
        for item in YAML(typ="safe").load_all(text):
            if item["metadata"]["name"] == f"autoscaler-{ARC}":
                spec = item["spec"]
                # An earlier release wrote one version for all clusters, into the template.
                common = spec["template"]["spec"]["sources"][0]["targetRevision"]
                elements = spec["generators"][0]["list"]["elements"]
                namespaces = {each["cluster"]: each["namespace"] for each in elements}
                return {e["cluster"]: str(e.get("version", common)) for e in elements}, namespaces
    return {}, {}


def _minor(version: str) -> str:
    return version.rpartition(".")[0]
