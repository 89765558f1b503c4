"""Simulates GitHub's tokens: for the REST API, registration, the Actions service and queues."""

import secrets
import time
from functools import cached_property
from typing import Literal

import jwt
from aiohttp import web
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from autoscaler.github.credentials import AppCredentials, TokenCredentials
from autoscaler.sandbox.github.state import ApiError
from autoscaler.service.runtime.http import credential

Kind = Literal["rest", "registration", "admin", "queue"]

APP_ID = "4242"
INSTALLATION_ID = 77
_MAX_APP_JWT_SECONDS = 600


class Tokens:
    """Issues, checks and revokes the simulated GitHub's tokens."""

    def __init__(self) -> None:
        self._signing_key = secrets.token_hex(32)
        self._issued: dict[str, tuple[Kind, float]] = {}
        self.personal = TokenCredentials(self.issue("rest", 365 * 86400))

    @cached_property
    def app(self) -> AppCredentials:
        pem = self._app_key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        return AppCredentials(APP_ID, pem.decode())

    @cached_property
    def _app_key(self) -> rsa.RSAPrivateKey:
        return rsa.generate_private_key(65537, 2048)

    def issue(self, kind: Kind, seconds: float, overstated_by: float = 0) -> str:
        expires = time.time() + seconds
        claims = {"exp": int(expires + overstated_by), "jti": secrets.token_hex(8)}
        token = jwt.encode(claims, self._signing_key, "HS256")
        self._issued[token] = kind, expires
        return token

    def revoke(self, kind: Kind) -> None:
        """Revokes every token of one kind, except the personal token."""
        for token, (its_kind, _) in list(self._issued.items()):
            if its_kind == kind and token != self.personal.token:
                del self._issued[token]

    def require(self, request: web.Request, kind: Kind) -> None:
        schemes = {"rest": ("bearer", "token"), "registration": ("remoteauth",)}
        token = credential(request, *schemes.get(kind, ("bearer",)))
        its_kind, expires = self._issued.get(token, (None, 0))
        if its_kind != kind or time.time() >= expires:
            raise ApiError(401, "Bad credentials", "InvalidTokenException")

    def require_app(self, request: web.Request) -> None:
        try:
            token, key = credential(request, "bearer"), self._app_key.public_key()
            claims = jwt.decode(token, key, ["RS256"], issuer=APP_ID, options={"require": ["exp"]})
        except jwt.PyJWTError:
            raise ApiError(401, "A JSON web token could not be decoded") from None
        if claims["exp"] > time.time() + _MAX_APP_JWT_SECONDS:
            raise ApiError(401, "'Expiration time' claim is too far in the future")
