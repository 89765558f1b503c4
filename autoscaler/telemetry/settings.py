"""Reads which signals the `OTEL_*` variables enable. The SDK reads its other settings itself.

A bad value is logged and ignored, as the specification says: telemetry must not stop CI.
"""

import logging
import math
import re
from collections.abc import Mapping
from urllib.parse import unquote

from autoscaler.telemetry.logs import conceal

log = logging.getLogger(__name__)

SIGNALS = ("metrics", "logs", "traces")
GRPC, HTTP = "grpc", "http/protobuf"


def protocols(environment: Mapping[str, str]) -> dict[str, str]:
    """Returns the protocol of each signal to export. With no endpoint set, there is none."""
    if environment.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return {}
    chosen = {signal: _protocol(environment, signal) for signal in SIGNALS}
    return {signal: protocol for signal, protocol in chosen.items() if protocol}


def metrics_interval(environment: Mapping[str, str], default: float) -> float:
    text = environment.get("OTEL_METRIC_EXPORT_INTERVAL", "").strip()
    try:
        seconds = float(text) / 1000 if text else default
    except ValueError:
        seconds = math.nan
    if 0.1 <= seconds < math.inf:
        return seconds
    log.warning(
        "OTEL_METRIC_EXPORT_INTERVAL is %r, so %g s is used. Give 100 or more milliseconds",
        text,
        default,
    )
    return default


def conceal_headers(environment: Mapping[str, str]) -> None:
    """Redacts the OTLP headers, which hold API keys: the SDK logs any that it cannot parse."""
    for name, text in environment.items():
        if name.startswith("OTEL_EXPORTER_OTLP_") and name.endswith("HEADERS"):
            for header in text.split(","):
                # One written as `Name: value` has no equals sign, or only base64's padding.
                value = re.split("[=:]", header, maxsplit=1)[-1].strip()
                for spelling in value, unquote(value):
                    conceal(spelling)
                    conceal(spelling.rpartition(" ")[2])


def _protocol(environment: Mapping[str, str], signal: str) -> str | None:
    def setting(suffix: str) -> tuple[str, str]:
        own, shared = (
            f"OTEL_EXPORTER_OTLP_{signal.upper()}_{suffix}",
            f"OTEL_EXPORTER_OTLP_{suffix}",
        )
        name = own if environment.get(own, "").strip() else shared
        return name, environment.get(name, "").strip()

    selector = f"OTEL_{signal.upper()}_EXPORTER"
    exporters = {name.strip() for name in environment.get(selector, "").lower().split(",")} - {""}
    if unknown := ", ".join(sorted(exporters - {"otlp", "none", "prometheus"})):
        log.warning("%s names %s, which is ignored. Use otlp or none", selector, unknown)
    address, endpoint = setting("ENDPOINT")
    if "otlp" not in exporters and (exporters or not endpoint):
        return None

    name, protocol = setting("PROTOCOL")
    if (protocol := protocol.lower() or HTTP) not in (GRPC, HTTP):
        log.warning("%s is %r, so %s is used. Set it to that or %s", name, protocol, HTTP, GRPC)
        protocol = HTTP
    if protocol == HTTP and endpoint and not endpoint.lower().startswith(("http://", "https://")):
        log.error("%s are not sent: %s must begin with http:// or https://", signal, address)
        return None
    return protocol
