"""The `monitoring` section: where metrics, logs and traces are sent."""

import ipaddress
import re
from typing import Annotated, Literal

from pydantic import field_validator

from autoscaler.fleet.problems import BadValueError
from autoscaler.fleet.schema.base import Section, written
from autoscaler.fleet.values import OneOrMany

Backend = Literal["prometheus", "loki", "tempo", "otlp"]

_HOST_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9.-]{0,251}[A-Za-z0-9])?")


class Monitoring(Section):
    """The central collector's address, and the backends to which it sends telemetry."""

    collector_host: str | None = None
    """The central collector's host name or IP address, as the clusters reach it. The default is the
    host of `hub.url`."""
    backends: Annotated[tuple[Backend, ...], OneOrMany] = written(["prometheus", "loki", "tempo"])
    """The backends to which the central collector sends telemetry. `otlp` stands for any vendor,
    and receives metrics, logs and traces."""
    runbook_url: str = "docs/runbooks.md"
    """The URL of your copy of the runbooks. Each alert links to its own section of that page."""

    @field_validator("collector_host")
    @classmethod
    def _a_bare_host(cls, host: str | None) -> str | None:
        if host is not None and not (_HOST_NAME.fullmatch(host) or _is_ipv6(host)):
            fix = "Write one such as otel.example.com, with no scheme or port."
            raise BadValueError(f"{host!r} is not a name or an IP address", fix)
        return host

    @field_validator("backends")
    @classmethod
    def _metrics_go_somewhere(cls, backends: tuple[Backend, ...]) -> tuple[Backend, ...]:
        if not {"prometheus", "otlp"} & set(backends):
            raise BadValueError("no backend takes metrics", "Add prometheus or otlp.")
        return backends

    @field_validator("runbook_url")
    @classmethod
    def _a_page(cls, url: str) -> str:
        if not re.fullmatch(r"[^\s{}#]+", url):  # Prometheus would read braces as a template
            fix = "Give the page's address, with no space, brace or #."
            raise BadValueError(f"{url!r} is not a page's address", fix)
        return url


def _is_ipv6(host: str) -> bool:
    try:
        return ipaddress.IPv6Address(host).scope_id is None
    except ValueError:
        return False
