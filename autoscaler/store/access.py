"""Redis credentials and TLS settings, as options for the Redis client."""

import ssl
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from redis.asyncio import SSLConnection

from autoscaler.errors import UserError


@dataclass(frozen=True)
class Access:
    """The credentials and certificates for Redis and Sentinel.

    Each field is set by AUTOSCALER_REDIS_ plus its name in capitals. Certificates and the key are
    PEM.
    """

    username: str | None = None
    password: str | None = field(default=None, repr=False)
    sentinel_username: str | None = None
    sentinel_password: str | None = field(default=None, repr=False)
    tls_ca: str | None = field(default=None, repr=False)
    tls_cert: str | None = field(default=None, repr=False)
    tls_key: str | None = field(default=None, repr=False)

    def login(self) -> dict[str, Any]:
        return _login(self.username, self.password)

    def sentinel_login(self) -> dict[str, Any]:
        return _login(self.sentinel_username, self.sentinel_password)

    def transport(self, *, tls: bool) -> dict[str, Any]:
        if not (self.tls_ca or self.tls_cert or self.tls_key):
            return {"connection_class": SSLConnection} if tls else {}
        if not tls:
            raise UserError(
                "an AUTOSCALER_REDIS_TLS_ variable is set, but AUTOSCALER_REDIS_URL has no TLS. "
                "Start it with rediss:// or rediss+sentinel://."
            )
        return {"connection_class": _TlsConnection, "context": self._context()}

    def _context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cadata=self.tls_ca)
        except (ssl.SSLError, TypeError, ValueError):
            raise UserError(
                "AUTOSCALER_REDIS_TLS_CA holds no certificate. "
                "Give it PEM text, or give the path as AUTOSCALER_REDIS_TLS_CA_FILE."
            ) from None
        if self.tls_cert or self.tls_key:
            with tempfile.TemporaryDirectory() as private:  # OpenSSL reads keys only from files
                pair = Path(private, "client.pem")
                pair.write_text(f"{self.tls_cert or ''}\n{self.tls_key or ''}\n", errors="replace")
                try:
                    context.load_cert_chain(pair, password="")  # or it would ask the terminal
                except ssl.SSLError:
                    raise UserError(
                        "AUTOSCALER_REDIS_TLS_CERT and AUTOSCALER_REDIS_TLS_KEY are not a pair. "
                        "Give a certificate and its unencrypted key, both as PEM."
                    ) from None
        return context


def redacted_error(error: Exception) -> str:
    """Returns an error's text without the command's arguments, which may include AUTH's
    password.
    """
    return str(error).partition(", with args beginning with")[0]


class _TlsConnection(SSLConnection):
    def __init__(self, context: ssl.SSLContext, **options: Any) -> None:
        super().__init__(**options)
        self.ssl_context.context = context


def _login(username: str | None, password: str | None) -> dict[str, Any]:
    return {name: text for name, text in (("username", username), ("password", password)) if text}
