"""The TLS settings and the HTTP session for one API server."""

import base64
import hashlib
import re
import ssl
from dataclasses import dataclass
from pathlib import Path

import aiohttp
from kubernetes_asyncio.client import Configuration

from autoscaler.model.clusters import ClusterError

_PEM = re.compile(rb"-----BEGIN CERTIFICATE-----([^-]*)-----END CERTIFICATE-----")


@dataclass(frozen=True)
class Trust:
    """The TLS context for one API server, with a digest of the CA certificates that it trusts."""

    context: ssl.SSLContext
    digest: str | None
    """The digest is None if the kubeconfig names no CA."""


def trust_of(configuration: Configuration) -> Trust:
    certificates = b""
    if configuration.ssl_ca_cert and configuration.verify_ssl:
        found = _PEM.findall(Path(configuration.ssl_ca_cert).read_bytes())
        certificates = b"".join(sorted({base64.b64decode(body) for body in found}))
        if not certificates:  # the system's authorities would be trusted instead
            raise ClusterError("the kubeconfig's certificate authority holds no certificate")
    context = ssl.create_default_context(cadata=certificates or None)
    # Python 3.13 refuses cluster CAs that kubectl accepts. Chain and host name are still checked.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if not configuration.verify_ssl:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if configuration.cert_file:
        context.load_cert_chain(configuration.cert_file, configuration.key_file)
    return Trust(context, hashlib.sha256(certificates).hexdigest() if certificates else None)


def session_for(configuration: Configuration, trust: Trust) -> aiohttp.ClientSession:
    """Creates a session without cookies or automatic decompression, as neither has a size limit."""
    return aiohttp.ClientSession(
        # Connections are unlimited here: each watch holds one, and callers limit the other
        # requests.
        connector=aiohttp.TCPConnector(limit=0, ssl=trust.context),
        trust_env=configuration.trust_env,
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
    )
