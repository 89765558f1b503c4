"""GitHub credentials from the environment."""

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from autoscaler.errors import UserError
from autoscaler.github.credentials import AppCredentials, Credentials, TokenCredentials
from autoscaler.service.settings import Environment


def github_credentials(environment: Environment) -> Credentials:
    token, app_id = environment.get("GITHUB_TOKEN"), environment.get("GITHUB_APP_ID")
    key = environment.get("GITHUB_APP_PRIVATE_KEY")
    if token and (app_id or key):
        raise UserError("both AUTOSCALER_GITHUB_TOKEN and an App's variables are set. Keep one.")
    if token:
        if not (token.isascii() and token.isprintable()) or " " in token:
            raise UserError("AUTOSCALER_GITHUB_TOKEN holds more than a token. Paste it anew.")
        return TokenCredentials(token)
    if not (app_id and key):
        raise UserError(
            "there are no GitHub credentials. Set AUTOSCALER_GITHUB_APP_ID and "
            "AUTOSCALER_GITHUB_APP_PRIVATE_KEY_FILE, or AUTOSCALER_GITHUB_TOKEN."
        )
    installation = environment.get("GITHUB_APP_INSTALLATION_ID")
    if installation and not installation.isdecimal():
        raise UserError("AUTOSCALER_GITHUB_APP_INSTALLATION_ID is not a number. It may be unset.")
    return AppCredentials(app_id, _private_key(key), int(installation) if installation else None)


def _private_key(text: str) -> str:
    pem = text.replace("\\n", "\n").replace("\r", "")  # as .env files hold one
    try:
        if isinstance(load_pem_private_key(pem.encode(), None), RSAPrivateKey):
            return pem
    except (ValueError, TypeError, UnsupportedAlgorithm):
        pass
    raise UserError(
        "AUTOSCALER_GITHUB_APP_PRIVATE_KEY is not an RSA key in PEM form. Give the path of the "
        ".pem file from the App's settings as AUTOSCALER_GITHUB_APP_PRIVATE_KEY_FILE."
    )
