"""Adds per-runner settings to a template: environment variables, and the nodes to avoid."""

import json
from collections.abc import Collection, Mapping
from dataclasses import replace

from autoscaler.arc.affinity import avoiding
from autoscaler.arc.objects import Template
from autoscaler.fleet.overrides import JOB_CONTAINER, RUNNER_CONTAINER
from autoscaler.kube.api import Json
from autoscaler.kube.untrusted import part, parts
from autoscaler.model.objects import JOB_POD_KEY


def stamped(template: Template, avoid: Collection[str], variables: Mapping[str, str]) -> Template:
    """Returns the template with these settings in its runner's pod, job's pod and placeholder."""
    pod = _amended(template.pod, RUNNER_CONTAINER, avoid, variables)
    annotations = part(pod, "metadata", "annotations")
    try:
        job_pod = _amended(
            part(json.loads(annotations[JOB_POD_KEY])), JOB_CONTAINER, avoid, variables
        )
    except (KeyError, ValueError, TypeError, RecursionError):
        pass
    else:
        annotations = annotations | {JOB_POD_KEY: json.dumps(job_pod)}
        pod["metadata"] = pod["metadata"] | {"annotations": annotations}
    placeholder = template.placeholder and avoiding(template.placeholder, avoid)
    return replace(template, pod=pod, placeholder=placeholder)


def _amended(
    pod: Json, container: str, avoid: Collection[str], variables: Mapping[str, str]
) -> Json:
    spec = avoiding(part(pod, "spec"), avoid)
    containers = [
        _with_variables(each, variables) if variables and each.get("name") == container else each
        for each in parts(spec.get("containers"))
    ]
    return pod | {"spec": spec | {"containers": containers}}


def _with_variables(container: Json, variables: Mapping[str, str]) -> Json:
    """Adds the variables first, so that the template's own can refer to them as $(NAME)."""
    ours = [{"name": name, "value": text.replace("$", "$$")} for name, text in variables.items()]
    given = container.get("env")
    own = [
        entry
        for entry in (given if isinstance(given, list) else ())
        if str(part(entry).get("name")) not in variables
    ]
    return container | {"env": ours + own}
