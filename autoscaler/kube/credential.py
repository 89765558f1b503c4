"""Validates the kubeconfig that a cluster's donor sends back.

A kubeconfig can run programs and read files, so an untrusted one is never loaded. Only the server,
the CA and the token are taken from it.
"""

import base64
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from autoscaler.errors import UserError
from autoscaler.fleet import FleetError
from autoscaler.fleet.schema.network import is_metadata
from autoscaler.fleet.source import parse

_MAX_BYTES = 256 * 1024
_CA = "certificate-authority-data"
_TOKEN = re.compile(r"[A-Za-z0-9._~+/=:-]{16,16384}")
_SERVER = re.compile(r"https://([A-Za-z0-9.-]+|\[[0-9A-Fa-f:.]+\])(:\d{1,5})?(/[\w./-]*)?", re.A)
_AGAIN = "Ask the donor for the file that the invitation's commands make."
_DANGERS = {
    "exec": "would run a program on this machine",
    "auth-provider": "would run a plugin on this machine",
    "proxy-url": "would send the calls through a proxy",
    "insecure-skip-tls-verify": "would let any server pass for the cluster",
    "tls-server-name": "would let another server's certificate pass",
    **dict.fromkeys(
        ("certificate-authority", "tokenFile", "client-certificate", "client-key"),
        "would read a file of this machine",
    ),
    **dict.fromkeys(
        ("client-certificate-data", "client-key-data", "username", "password"),
        "is a person's credential, which they should now replace",
    ),
    **dict.fromkeys(("as", "as-uid", "as-groups", "as-user-extra"), "would act as someone else"),
}


@dataclass(frozen=True)
class Credential:
    """The server address, CA and token that give access to a donated cluster."""

    server: str
    ca: str
    """Certificates and nothing else, as base64 of PEM."""
    token: str = field(repr=False)


class _RefusedError(Exception):
    """The file is not an acceptable credential. The message never quotes it, as it
    holds secrets.
    """


def read_credential(path: Path) -> Credential:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"cannot read the credential: {error.strerror}. Check its path.") from None
    try:
        config = _parsed(content)
        cluster = _only(config, "cluster", {"server", _CA})
        user = _only(config, "user", {"token"})
        return Credential(_server(cluster["server"]), _ca(cluster[_CA]), _token(user["token"]))
    except _RefusedError as error:
        raise UserError(f"{path} is refused: {error}. {_AGAIN}") from None


def _parsed(content: bytes) -> Mapping[str, Any]:
    if len(content) > _MAX_BYTES:
        raise _RefusedError("it is far larger than a credential")
    try:
        config, problems = parse(content, "")
    except FleetError as error:
        raise _RefusedError(f"line {error.problems[0].line} cannot be read as YAML") from None
    if problems:
        raise _RefusedError(f"line {problems[0].line} repeats a key")
    if not isinstance(config, Mapping):
        raise _RefusedError("it is not a kubeconfig")
    return config


def _only(config: Mapping[str, Any], kind: str, keys: set[str]) -> dict[str, str]:
    entries = config.get(f"{kind}s")
    if not isinstance(entries, list) or not entries:
        raise _RefusedError(f"it has no {kind}")
    if len(entries) > 1:
        raise _RefusedError(f"it has {len(entries)} {kind}s, so it may be someone's own kubeconfig")
    entry = entries[0].get(kind) if isinstance(entries[0], Mapping) else None
    if not isinstance(entry, Mapping):
        raise _RefusedError(f"its {kind} is empty")
    # Tools write blanks and `false` for what is unset, and notes of their own in `extensions`.
    given = {
        key: value
        for key, value in entry.items()
        if key != "extensions" and getattr(value, "native", value) not in (None, False, "")
    }
    if danger := next((key for key in _DANGERS if key in given), None):
        raise _RefusedError(f"its '{danger}' {_DANGERS[danger]}")
    if given.keys() - keys:
        raise _RefusedError(f"its {kind} has more than {' and '.join(sorted(keys))}")
    if missing := sorted(key for key in keys if not isinstance(given.get(key), str)):
        raise _RefusedError(f"its {kind} has no {missing[0]}")
    return {key: str(given[key]) for key in keys}


def _server(text: str) -> str:
    with suppress(ValueError):
        url = urlsplit(text)
        if _SERVER.fullmatch(text) and url.port != 0 and len(text) < 500:
            if _is_metadata(url.hostname or ""):
                raise _RefusedError("its server is a link-local or cloud metadata address")
            return text.rstrip("/")
    raise _RefusedError("its server is not a plain https URL")


def _is_metadata(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return False
    return is_metadata(ip_network(getattr(address, "ipv4_mapped", None) or address))


def _ca(text: str) -> str:
    try:
        pem = base64.b64decode("".join(text.split()), validate=True)
        certificates = x509.load_pem_x509_certificates(pem)
    except (ValueError, x509.InvalidVersion):
        raise _RefusedError(f"its {_CA} is not base64 of PEM certificates") from None
    if b"PRIVATE KEY" in pem:
        raise _RefusedError(f"its {_CA} holds a private key, which they should now replace")
    return base64.b64encode(b"".join(c.public_bytes(Encoding.PEM) for c in certificates)).decode()


def _token(text: str) -> str:
    if not _TOKEN.fullmatch(text):
        raise _RefusedError("its token is hidden, cut short or broken over lines")
    return text
