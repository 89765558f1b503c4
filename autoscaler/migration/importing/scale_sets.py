"""Find stock scale sets: AutoscalingRunnerSets, and values of the chart that makes them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from autoscaler.errors import UserError
from autoscaler.fleet.addresses import GitHubScope, parse_scope
from autoscaler.fleet.problems import BadValueError
from autoscaler.fleet.schema.arc import EXACT_ARC_VERSION, SUPPORTED_ARC, is_supported_arc
from autoscaler.migration.importing.documents import Document, InputFile, at, documents
from autoscaler.migration.importing.notes import NoteKind, Notes, UnimportableError
from autoscaler.migration.importing.releases import RELEASE_KINDS, are_values, releases

STDIN = "standard input"

_CARRIED = (
    *("githubConfigUrl", "runnerGroup", "runnerScaleSetName", "minRunners", "maxRunners"),
    *("scaleSetLabels", "runnerScaleSetLabels", "template", "containerMode"),
    "controllerServiceAccount",
)
_OF_THE_MODE = ("type", "kubernetesModeWorkVolumeClaim")
_MEANINGLESS = ("githubConfigSecret", "namespaceOverride", "nameOverride")
_NO_LISTENER = "the autoscaler is the listener, and has metrics of its own"
_NO_VAULT = "the autoscaler holds the App's key, and no cluster does"
_WHY_NOT = {
    "listenerTemplate": _NO_LISTENER,
    "listenerMetrics": _NO_LISTENER,
    "keyVault": _NO_VAULT,
    "vaultConfig": _NO_VAULT,
    "proxy": "set the cluster's network.proxy, and the service's AUTOSCALER_GITHUB_PROXY",
    "githubServerTLS": "put the certificate in the cluster's network.ca_certificates, which mounts "
    "it and sets NODE_EXTRA_CA_CERTS and RUNNER_UPDATE_CA_CERTS, and in the service's "
    "AUTOSCALER_GITHUB_CA",
    "kubernetesModeAdditionalRoleRules": "bind a Role of your own to the service account 'runner'",
    "kubernetesModeServiceAccount": "create an account like it, and name that in runner_pod",
}
_OLD_KINDS = ("RunnerDeployment", "RunnerSet", "HorizontalRunnerAutoscaler")


@dataclass(frozen=True)
class ImportedScaleSet:
    """A stock ARC scale set, as read from an AutoscalingRunnerSet or from Helm values."""

    cluster: str
    file: str
    name: str
    labels: tuple[str, ...]
    """The scale set's labels, other than its name."""
    scope: GitHubScope
    runner_group: str
    min_runners: int
    max_runners: int | None
    template: Document
    container_mode: Document
    """The chart's `containerMode`. It is empty for an AutoscalingRunnerSet, whose pod shows the
    mode."""
    controller: Document
    namespace: str | None
    arc_version: str | None

    def __str__(self) -> str:
        return f"{self.cluster}/{self.name}"


@dataclass(frozen=True)
class Found:
    """The scale sets and ConfigMaps that the input files hold."""

    scale_sets: list[ImportedScaleSet]
    config_maps: dict[str, list[Document]]
    """The ConfigMaps of each cluster, which may hold hook templates."""


def find(sources: Sequence[InputFile], notes: Notes) -> Found:
    sets: dict[tuple[str, ...], ImportedScaleSet] = {}
    config_maps: dict[str, list[Document]] = {}
    for source in sources:
        read = documents(source.content, source.file)
        maps = [document for document in read if document.get("kind") == "ConfigMap"]
        config_maps.setdefault(source.cluster, []).extend(maps)
        candidates = [each for document in read for each in _candidates(document, source, notes)]
        if not candidates and not maps:
            notes.add(NoteKind.LEFT_OUT, "The file holds no scale set.", source.file)
        for settings, metadata in candidates:
            try:
                found = _scale_set(source, settings, metadata, notes)
            except UnimportableError as error:
                name = settings.get("runnerScaleSetName") or metadata.get("name")
                subject = f"{source.cluster}/{name}" if name else source.file
                notes.add(NoteKind.LEFT_OUT, f"The whole scale set: {error}", subject)
                continue
            identity = found.cluster, found.scope.url, found.runner_group, found.name
            if sets.setdefault(tuple(map(str.casefold, identity)), found) is not found:
                message = f"A second definition, in {source.file}. Give each cluster a name."
                notes.add(NoteKind.LEFT_OUT, message, str(found))
    return Found(list(sets.values()), config_maps)


def _candidates(
    document: Document, source: InputFile, notes: Notes
) -> Iterator[tuple[Document, Document]]:
    """Yield the settings and metadata of each scale set in a document.

    An object's spec and Helm values use nearly the same keys.
    """
    kind, metadata, spec = document.get("kind"), at(document, "metadata"), at(document, "spec")
    if kind == "AutoscalingRunnerSet":
        yield spec, metadata
    elif kind in RELEASE_KINDS:
        yield from releases(document, source, notes)
    elif kind in _OLD_KINDS:
        message = f"A {kind} belongs to ARC's older mode, which has no scale sets."
        notes.add(NoteKind.LEFT_OUT, message, f"{source.cluster}/{metadata.get('name')}")
    elif kind is None:
        # A chart that depends on ARC's keeps its values under a key.
        nested = (at(document, key) for key in document)
        for values in [document] if are_values(document) else filter(are_values, nested):
            yield values, {}


def _scale_set(
    source: InputFile, settings: Document, metadata: Document, notes: Notes
) -> ImportedScaleSet:
    given = settings.get("runnerScaleSetName") or metadata.get("name")
    labels = settings.get("scaleSetLabels") or settings.get("runnerScaleSetLabels") or []
    if not isinstance(labels, list):
        raise UnimportableError("its labels are not a list. Write them as in [linux, x64].")
    for key in ("template", "containerMode"):
        if not isinstance(settings.get(key, {}), dict):
            raise UnimportableError(f"'{key}' is not a mapping. Write 'key: value' lines under it.")
    version = str(at(metadata, "labels").get("app.kubernetes.io/version", ""))
    usable = re.fullmatch(EXACT_ARC_VERSION, version) and is_supported_arc(version)
    found = ImportedScaleSet(
        cluster=source.cluster,
        file=source.file,
        name=str(given or _release_name(source.file)),
        labels=tuple(map(str, labels)),
        scope=_scope(settings.get("githubConfigUrl")),
        runner_group=str(settings.get("runnerGroup") or "Default"),
        min_runners=_count(settings, "minRunners") or 0,
        max_runners=_count(settings, "maxRunners"),
        template=at(settings, "template"),
        container_mode=at(settings, "containerMode"),
        controller=at(settings, "controllerServiceAccount"),
        namespace=settings.get("namespaceOverride") or metadata.get("namespace"),
        arc_version=version if usable else None,
    )
    if not given:
        message = (
            "The values set no runnerScaleSetName, so the label is the Helm release's name. "
            "It was guessed from the file's: check it."
        )
        notes.add(NoteKind.TO_DO, message, str(found))
    if version and not is_supported_arc(version):
        notes.add(NoteKind.TO_DO, f"Move from ARC {version} to {SUPPORTED_ARC}.", source.cluster)
    lost = {key: value for key, value in settings.items() if key not in (*_CARRIED, *_MEANINGLESS)}
    lost |= {key: value for key, value in found.container_mode.items() if key not in _OF_THE_MODE}
    for key in filter(lost.get, lost):
        why = _WHY_NOT.get(key, "a fleet has no such setting")
        notes.add(NoteKind.LEFT_OUT, f"'{key}': {why}.", str(found))
    return found


def _release_name(file: str) -> str:
    if file == STDIN:
        raise UserError(
            "the values on standard input set no runnerScaleSetName, so their label is unknown. "
            "Add it, or give the output of 'helm get manifest' instead."
        )
    path = PurePath(file)
    name = re.sub(r"^values([._-]|$)|[._-]values$", "", path.stem) or path.parent.name
    if not name:
        raise UnimportableError(
            "its label is unknown. Set runnerScaleSetName to its Helm release's name."
        )
    return name


def _scope(url: Any) -> GitHubScope:
    try:
        return parse_scope(url or "")
    except BadValueError:  # its message may quote the URL, including credentials
        fix = "Write one such as https://github.com/example-org."
        raise UnimportableError(
            f"githubConfigUrl names no organisation or repository. {fix}"
        ) from None


def _count(settings: Document, key: str) -> int | None:
    if key not in settings:
        return None
    if not re.fullmatch(r"[0-9]{1,9}", str(settings[key])):
        raise UnimportableError(f"'{key}' is not a whole number. Write one such as 10.")
    return int(settings[key])
