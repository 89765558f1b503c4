"""GitHub credentials from the environment."""

from contextlib import suppress
from dataclasses import replace

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from autoscaler.errors import UserError
from autoscaler.github.credentials import AppCredentials, Credentials, TokenCredentials
from autoscaler.service.config.settings import Environment


def github_credentials(environment: Environment, target: str | None = None) -> Credentials:
    """A target with none of its own uses the main ones: one App can be installed in many places."""
    own = _read(environment.of_target(target)) if target else None
    if (credentials := own or _read(environment)) is None:
        raise UserError(
            "there are no GitHub credentials. Set AUTOSCALER_GITHUB_APP_ID and "
            "AUTOSCALER_GITHUB_APP_PRIVATE_KEY_FILE, or AUTOSCALER_GITHUB_TOKEN."
        )
    if not isinstance(credentials, AppCredentials):
        return credentials
    scoped = environment.of_target(target) if target else environment
    if (installation := scoped.get("GITHUB_APP_INSTALLATION_ID")) and not installation.isdecimal():
        raise UserError(f"{scoped.prefix}GITHUB_APP_INSTALLATION_ID is not a number. Unset it.")
    return replace(credentials, installation_id=int(installation) if installation else None)


def _read(environment: Environment) -> Credentials | None:
    token, app_id = environment.get("GITHUB_TOKEN"), environment.get("GITHUB_APP_ID")
    key, prefix = environment.get("GITHUB_APP_PRIVATE_KEY"), f"{environment.prefix}GITHUB_"
    if token and (app_id or key):
        raise UserError(f"both {prefix}TOKEN and an App's variables are set. Keep one.")
    if token:
        if not (token.isascii() and token.isprintable()) or " " in token:
            raise UserError(f"{prefix}TOKEN holds more than a token. Paste it anew.")
        return TokenCredentials(token)
    if app_id and key:
        return AppCredentials(app_id, _private_key(key, f"{prefix}APP_PRIVATE_KEY"))
    if app_id or key:
        raise UserError(f"half of an App is given. Set {prefix}APP_ID and {prefix}APP_PRIVATE_KEY.")
    return None


def _private_key(text: str, variable: str) -> str:
    pem = text.replace("\\n", "\n").replace("\r", "")  # as .env files hold one
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        if isinstance(load_pem_private_key(pem.encode(), None), RSAPrivateKey):
            return pem
    raise UserError(
        f"{variable} is not an RSA key in PEM form. "
        f"Give the path of the .pem file from the App's settings as {variable}_FILE."
    )
