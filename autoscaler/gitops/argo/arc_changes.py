"""Warns when a render would install, move or upgrade ARC, compared with the previous render.

ARC deletes every stock scale set of another minor version, and Argo CD replaces an install that has
the same names without asking.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from autoscaler.gitops.argo.applications import CLUSTERS_FILE, ROOT_FOLDER
from autoscaler.gitops.argo.deliveries import ARC
from autoscaler.gitops.folder import Files
from autoscaler.manifests.notes import on_clusters

_SETS = f"{ROOT_FOLDER}/{CLUSTERS_FILE}"


def arc_notes(folder: Path, files: Files) -> Iterator[str]:
    held, wanted = "", str(files[_SETS])
    with suppress(OSError, ValueError):
        held = (folder / _SETS).read_text(encoding="utf-8-sig")
    if held == wanted:
        return
    (before, old_homes), (after, homes) = _installs(held), _installs(wanted)
    yield from on_clusters(
        [c for c in homes if old_homes.get(c, homes[c]) != homes[c]],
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
                homes = {each["cluster"]: each["namespace"] for each in elements}
                return {e["cluster"]: str(e.get("version", common)) for e in elements}, homes
    return {}, {}


def _minor(version: str) -> str:
    return version.rpartition(".")[0]
