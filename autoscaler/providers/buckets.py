"""Signs short-lived URLs for objects in S3, Google Cloud Storage and Azure Blob Storage."""

import asyncio
from collections.abc import Callable
from datetime import timedelta
from typing import Any, Literal
from urllib.parse import urlsplit

from autoscaler.errors import UserError
from autoscaler.fleet.schema.artifacts import Bucket

URL_LIFETIME = timedelta(minutes=10)
_DEADLINE_SECONDS = 15  # signing uses the network only to fetch a credential

# The alternative sets of variables for each kind of bucket. In lower case, they are obstore's
# names.
_CREDENTIALS: dict[str, list[tuple[str, ...]]] = {
    "s3": [("ACCESS_KEY_ID", "SECRET_ACCESS_KEY")],
    "gs": [("SERVICE_ACCOUNT_KEY",)],
    "az": [("ACCOUNT_KEY",), ("TENANT_ID", "CLIENT_ID", "CLIENT_SECRET")],
}


class SigningError(Exception):
    """Raised when a URL cannot be signed.

    It omits the library's message, which may hold a credential.
    """


class Signer:
    """Signs URLs for one bucket.

    `variable` looks up a credential by the part of its variable's name that follows `prefix`.
    """

    def __init__(self, bucket: Bucket, prefix: str, variable: Callable[[str], str | None]) -> None:
        self._bucket = bucket
        settings = {} if bucket.workload_identity else _credentials(bucket, prefix, variable)
        try:
            self._store = _store(bucket, settings)
        except Exception:  # obstore's errors share no useful base class
            raise UserError(
                f"the credentials in {prefix}* cannot be read. Paste them anew."
            ) from None

    @property
    def put_headers(self) -> dict[str, str]:
        return {"x-ms-blob-type": "BlockBlob"} if self._bucket.kind == "az" else {}

    async def url(self, method: Literal["GET", "PUT"], path: str) -> str:
        import obstore

        prefix = urlsplit(self._bucket.url).path.strip("/")
        try:
            async with asyncio.timeout(_DEADLINE_SECONDS):
                whole = f"{prefix}/{path}".lstrip("/")
                return await obstore.sign_async(self._store, method, whole, URL_LIFETIME)
        except Exception as error:
            raise SigningError(
                f"its cloud gave no key to sign with ({type(error).__name__})"
            ) from None


def _credentials(
    bucket: Bucket, prefix: str, variable: Callable[[str], str | None]
) -> dict[str, str]:
    """Read a bucket's credentials.

    They are required, since without any obstore would silently ask the machine's metadata service.
    """
    for names in (choices := _CREDENTIALS[bucket.kind]):
        values = {name.lower(): value for name in names if (value := variable(name))}
        if len(values) == len(names):
            return values
    wanted = ", or ".join(" and ".join(prefix + name for name in names) for names in choices)
    raise UserError(f"{bucket.url} has no credentials. Set {wanted}, or its workload_identity.")


def _store(bucket: Bucket, credentials: dict[str, str]) -> Any:
    from obstore import store

    name, endpoint = urlsplit(bucket.url).netloc, (bucket.endpoint or "").rstrip("/")
    settings: dict[str, Any] = {**credentials, "retry_config": {"max_retries": 2}}
    settings["client_options"] = {"allow_http": endpoint.startswith("http:")}
    if bucket.kind == "gs":
        return store.GCSStore(name, **settings)
    if bucket.kind == "az":
        return store.AzureStore(
            name, account_name=bucket.azure_account, endpoint=endpoint, **settings
        )
    # Always set the endpoint, or obstore would use the service's own AWS_ENDPOINT_URL.
    settings["endpoint"] = endpoint or f"https://s3.{bucket.region}.amazonaws.com"
    if keys := {key: settings.pop(key) for key in credentials}:
        # Given as settings, the keys would be combined with the service's own AWS_SESSION_TOKEN,
        # which would then appear in every URL.
        settings["credential_provider"] = lambda: {**keys, "token": None, "expires_at": None}
    return store.S3Store(name, region=bucket.region or "us-east-1", **settings)
