"""Extracts scale sets' Helm values from Argo CD Applications and Flux HelmReleases."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from autoscaler.migration.importing.documents import Document, InputFile, at, documents, mappings
from autoscaler.migration.importing.notes import NoteKind, Notes

RELEASE_KINDS = ("HelmRelease", "Application", "ApplicationSet")

_CHART = "gha-runner-scale-set"
_INSTEAD = "Import the output of 'kubectl get autoscalingrunnersets' instead."
_NOT_INLINE = (
    *("valueFiles", "parameters", "fileParameters"),
    *("valuesFiles", "valuesFrom", "postRenderers"),
)


def are_values(values: Document) -> bool:
    return "githubConfigUrl" in values or "runnerScaleSetName" in values


def releases(
    document: Document, source: InputFile, notes: Notes
) -> Iterator[tuple[Document, Document]]:
    """Yield each scale set release's inline values, and its name and namespace."""
    subject = f"{source.cluster}/{at(document, 'metadata').get('name')}"
    read = _of_flux(document) if document["kind"] == "HelmRelease" else _of_argo(document, source)
    for chart, settings, values, metadata in read:
        if are_values(values) and document["kind"] != "ApplicationSet":
            for key in filter(settings.get, _NOT_INLINE):
                notes.add(NoteKind.LEFT_OUT, f"Whatever '{key}' sets. {_INSTEAD}", subject)
            yield values, metadata
        elif are_values(values) or PurePosixPath(str(chart)).name == _CHART:
            message = f"The whole {document['kind']}: its values are not written out. {_INSTEAD}"
            notes.add(NoteKind.LEFT_OUT, message, subject)


def _of_flux(document: Document) -> Iterator[tuple[object, Document, Document, Document]]:
    metadata, spec = at(document, "metadata"), at(document, "spec")
    name, target = metadata.get("name"), spec.get("targetNamespace")
    release = {
        "name": spec.get("releaseName") or (f"{target}-{name}" if target else name),
        "namespace": target or metadata.get("namespace"),
    }
    chart = at(spec, "chart", "spec")
    yield (
        chart.get("chart") or at(spec, "chartRef").get("name"),
        chart | spec,
        at(spec, "values"),
        release,
    )


def _of_argo(
    document: Document, source: InputFile
) -> Iterator[tuple[object, Document, Document, Document]]:
    spec = at(document, "spec", "template", "spec") or at(document, "spec")
    for each in mappings(spec.get("sources") or [at(spec, "source")]):
        helm = at(each, "helm")
        # An ApplicationSet's text is a template, and need not be YAML yet.
        text = "" if document["kind"] == "ApplicationSet" else str(helm.get("values", ""))
        values = at(helm, "valuesObject") or next(iter(documents(text.encode(), source.file)), {})
        release = {
            "name": helm.get("releaseName") or at(document, "metadata").get("name"),
            "namespace": at(spec, "destination").get("namespace"),
        }
        yield each.get("chart") or each.get("path"), helm, values, release
