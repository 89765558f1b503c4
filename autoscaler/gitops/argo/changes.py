"""Warns of risky differences between a new render and the one already in the folder."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from autoscaler.gitops.argo.applications import HUB_FILE, ROOT_FOLDER
from autoscaler.gitops.argo.arc_changes import arc_notes
from autoscaler.gitops.folder import Files

_HUB = f"{ROOT_FOLDER}/{HUB_FILE}"


def change_notes(folder: Path, files: Files) -> Iterator[str]:
    yield from arc_notes(folder, files)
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
