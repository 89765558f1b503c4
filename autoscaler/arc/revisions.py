"""Serialises a template as a revision, which can be stored, compared and rolled back to."""

import json
from dataclasses import asdict

from autoscaler.arc.objects import Template
from autoscaler.fleet.overrides import RUNNER_CONTAINER
from autoscaler.kube.untrusted import part, parts, text
from autoscaler.model.rollouts import Revision, digest

_MAX_BYTES = 64 * 1024  # rendered ones have 1 to 6 KB
_MAX_IMAGE = 512


def revision_of(template: Template, flaw: str | None) -> Revision | None:
    """Returns a template's revision, or None if it is so large that a cluster could fill Redis."""
    body = json.dumps(asdict(template), sort_keys=True, separators=(",", ":"))
    if len(body) > _MAX_BYTES:
        return None
    containers = parts(part(template.pod, "spec").get("containers"))
    image = next((c.get("image") for c in containers if c.get("name") == RUNNER_CONTAINER), None)
    image = text(image, _MAX_IMAGE)
    quoted = json.dumps(image)
    nested = json.dumps(quoted)[1:-1]  # as the template of the job's pod holds it
    shape = body.replace(nested, "").replace(quoted, "")
    return Revision(digest(body), image, digest(shape), body, flaw)


def template_in(body: str) -> Template:
    return Template(**json.loads(body))
