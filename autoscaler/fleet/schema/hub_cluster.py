"""The `gitops.hub` section: what is installed on the cluster that runs Argo CD."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, PlainValidator, WithJsonSchema, model_validator

from autoscaler.fleet.overrides import typed
from autoscaler.fleet.problems import BadValueError
from autoscaler.fleet.schema.base import Namespace, NodeLabelKey, NodeLabelValue, Section
from autoscaler.fleet.tree import native
from autoscaler.fleet.values import OneOrMany, matching

HubPart = Literal["autoscaler", "collector", "dashboards", "alerts"]
StackPart = Literal["prometheus", "loki", "tempo", "grafana"]

IMAGE_REFERENCE = (
    r"(?P<repository>([a-z0-9][\w.-]*(:\d+)?/)?[a-z0-9][a-z0-9_./-]*)"
    r"(:(?P<tag>\w[\w.-]*))?(@(?P<digest>sha256:[0-9a-f]{64}))?"
)


def _mapping(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise BadValueError("expected a mapping", "Write 'key: value' lines under it.")
    return value


def _backend_url(url: str) -> str:
    if "@" in url or "?" in url:  # not echoed, since it may hold a password
        fix = "Leave it out, and put it in the Secret collector-backends."
        raise BadValueError("the URL may hold credentials", fix)
    if not re.fullmatch(r"https?://[^\s/$][^\s$]*", url):  # Kubernetes would expand $(NAME)
        fix = "Write one such as http://loki.monitoring:3100/otlp."
        raise BadValueError(f"{url!r} is not a plain http(s) URL", fix)
    return url


_MAPPING = WithJsonSchema({"type": ["object"], "$comment": "mapping"})
ChartValues = Annotated[dict[str, Any], PlainValidator(lambda v: native(_mapping(v))), _MAPPING]
ObjectChanges = Annotated[dict[str, Any], PlainValidator(lambda v: typed(_mapping(v))), _MAPPING]
BackendUrl = Annotated[str, AfterValidator(_backend_url)]
HubImage = Annotated[
    str,
    AfterValidator(
        matching(IMAGE_REFERENCE, "an image", "Write one such as registry.example/autoscaler:1.2.")
    ),
]


class BackendUrls(Section):
    """The URLs of existing telemetry backends, to which the central collector sends data."""

    prometheus: BackendUrl | None = None
    """Prometheus's remote-write URL, such as `http://prometheus.monitoring:9090/api/v1/write`."""
    loki: BackendUrl | None = None
    """Loki's OTLP URL, such as `http://loki.monitoring:3100/otlp`."""
    tempo: BackendUrl | None = None
    """Tempo's OTLP/HTTP URL, such as `http://tempo.monitoring:4318`."""
    otlp: BackendUrl | None = None
    """A vendor's OTLP/HTTP URL."""


class HubValues(Section):
    """Helm values and object overrides for the components on the hub."""

    autoscaler: ChartValues = {}
    """Values for the autoscaler's chart."""
    prometheus: ChartValues = {}
    """Values for Prometheus's chart, which includes Alertmanager."""
    loki: ChartValues = {}
    """Values for Loki's chart."""
    tempo: ChartValues = {}
    """Values for Tempo's chart."""
    grafana: ChartValues = {}
    """Values for Grafana's chart."""
    collector_deployment: ObjectChanges = {}
    """Changes to the central collector's Deployment. Its container is called `collector`."""
    collector_service: ObjectChanges = {}
    """Changes to the Service through which the clusters reach the central collector."""


class HubCluster(Section):
    """The components that are installed on the hub cluster, and their namespaces."""

    namespace: Namespace = "autoscaler"
    """The namespace of the autoscaler and the central collector."""
    monitoring_namespace: Namespace = "autoscaler-monitoring"
    """The namespace of the dashboards, the alert rules and the charts listed in `install`."""
    image: HubImage | None = None
    """The autoscaler's image, which you build. If it has no tag, the autoscaler's version is used
    as the tag."""
    skip: Annotated[tuple[HubPart, ...], OneOrMany] = ()
    """Components to leave out, because you deliver them in another way or do not need them."""
    install: Annotated[tuple[StackPart, ...], OneOrMany] = ()
    """Third-party monitoring charts to install on the hub."""
    backend_urls: BackendUrls = BackendUrls()
    """The URLs to which the central collector sends data, for backends that are not in
    `install`."""
    alert_rules: Literal["config-map", "prometheus-rule"] = "config-map"
    """The kind of object that holds the alert rules for your own Prometheus. `prometheus-rule`
    needs the Prometheus Operator."""
    alert_rule_labels: dict[NodeLabelKey, NodeLabelValue] = {}
    """The labels by which your own Prometheus selects the object that holds the alert rules."""
    values: HubValues = HubValues()
    """Free-form Helm values and overrides, merged over those generated from the fleet file."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.install and self.monitoring_namespace == self.namespace:
            message = "the installed charts would share a namespace with the GitHub App's key"
            raise BadValueError(message, "Choose another monitoring_namespace.")
        for name in self.install:
            if getattr(self.backend_urls, name, None):
                raise BadValueError(f"{name} is both installed and in backend_urls", "Keep one.")
        return self
