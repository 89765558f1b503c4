"""A cluster's `arc` section, and the ARC versions that are supported."""

from typing import Annotated

from pydantic import AfterValidator

from autoscaler.fleet.schema.base import Namespace, Section
from autoscaler.fleet.schema.hub_cluster import ChartValues
from autoscaler.fleet.values import matching

DEFAULT_ARC_VERSION = "0.14.2"
EXACT_ARC_VERSION = r"\d+\.\d+\.\d+"

_SUPPORTED = ("0.14", "0.15")
SUPPORTED_ARC = " or ".join(_SUPPORTED)
_EXACT = matching(EXACT_ARC_VERSION, "an exact version", "Write all three numbers, as in 0.15.1.")


def is_supported_arc(version: str) -> bool:
    return ".".join(version.split(".")[:2]) in _SUPPORTED


class Arc(Section):
    """The version and installation settings of a cluster's ARC controller."""

    version: Annotated[str, AfterValidator(_EXACT)] = DEFAULT_ARC_VERSION
    """The exact version of ARC's charts, in the 0.14 or 0.15 series. With `skip: arc`, give the
    version that the cluster already runs."""
    namespace: Namespace = "arc-systems"
    """The namespace in which ARC's controller is installed."""
    service_account: Namespace = "arc-gha-rs-controller"
    """The controller's service account. The default matches a Helm release called `arc`."""
    values: ChartValues = {}
    """Helm values for the controller's chart, merged over those that `render --out` gives it."""
