"""GitHub's private CA and proxy, from the environment."""

import httpx
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from autoscaler.errors import UserError
from autoscaler.github.route import GitHubRoute
from autoscaler.service.config.settings import Environment
from autoscaler.telemetry.logs import conceal

_NO_PROXY = "none"


def github_route(environment: Environment, target: str | None = None) -> GitHubRoute:
    """A target that lacks either setting uses the main one."""
    own = environment.of_target(target) if target else environment
    ca = _certificates(own if own.get("GITHUB_CA") else environment)
    return GitHubRoute(ca, _proxy(own if own.get("GITHUB_PROXY") else environment), own.prefix)


def _certificates(environment: Environment) -> str | None:
    if (text := environment.get("GITHUB_CA")) is None:
        return None
    variable = f"{environment.prefix}GITHUB_CA"
    try:
        found = x509.load_pem_x509_certificates(text.replace("\\n", "\n").encode())
    except (ValueError, x509.InvalidVersion):
        raise UserError(
            f"{variable} holds no certificate in PEM form. "
            f"Give the path of the CA's .pem or .crt file as {variable}_FILE."
        ) from None
    return "".join(certificate.public_bytes(Encoding.PEM).decode() for certificate in found)


def _proxy(environment: Environment) -> str | None:
    if (text := environment.get("GITHUB_PROXY")) is None or text == _NO_PROXY:
        return None
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        # The value is not echoed, since it may hold a password.
        raise UserError(
            f"{environment.prefix}GITHUB_PROXY is not the URL of an HTTP proxy. "
            "Write http://HOST:PORT or http://USER:PASSWORD@HOST:PORT, with the password "
            "percent-encoded."
        )
    conceal(url.password)
    return text
