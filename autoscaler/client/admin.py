"""Calls to a running service, with its refusals as UserError."""

from typing import Any
from urllib.parse import quote

import httpx

from autoscaler.errors import UserError
from autoscaler.fleet.addresses import is_loopback

Json = dict[str, Any]

_DEADLINE_SECONDS = 20


class ServiceUnavailableError(UserError):
    """It may be restarting."""


class AdminClient:
    def __init__(self, server: str, token: str | None) -> None:
        self._server = (server if "://" in server else f"http://{server}").rstrip("/")
        self._headers = {b"Authorization": f"Bearer {token}".encode()} if token else {}

    def status(self) -> Json:
        return self._call("GET", "status")

    def explain(self, job_id: int) -> Json:
        return self._call("GET", f"jobs/{job_id}/explanation")

    def cordon(self, cluster: str, pool: str | None, reason: str, *, drain: bool) -> Json:
        body = {"pool": pool, "reason": reason}
        action = "drain" if drain else "cordon"
        return self._call("POST", f"clusters/{quote(cluster, safe='')}/{action}", body)

    def uncordon(self, cluster: str, pool: str | None) -> Json:
        return self._call("POST", f"clusters/{quote(cluster, safe='')}/uncordon", {"pool": pool})

    def delete_scale_set(self, pool: str) -> Json:
        return self._call("POST", f"pools/{quote(pool, safe='')}/delete-scale-set", {})

    def _call(self, method: str, path: str, body: Json | None = None) -> Json:
        fix = "Is 'autoscaler serve' running? Give its --admin-listen address as --server."
        try:
            url = httpx.URL(f"{self._server}/api/v1/{path}")
            response = httpx.request(
                method,
                url,
                json=body,
                headers=self._headers,
                timeout=_DEADLINE_SECONDS,
                trust_env=not is_loopback(url.host),  # no proxy can reach our own loopback
            )
        except (httpx.InvalidURL, httpx.UnsupportedProtocol):
            example = "http://127.0.0.1:8081"
            raise UserError(f"{self._server} is not a URL. Write one such as {example}.") from None
        except httpx.HTTPError as error:
            raise ServiceUnavailableError(f"cannot reach {self._server}: {error}. {fix}") from None
        try:
            reply = dict(response.json())
            if response.is_success:
                return reply
            kind = ServiceUnavailableError if response.status_code == 503 else UserError
            raise kind(reply["error"])
        except (ValueError, TypeError, KeyError):
            raise UserError(f"{self._server} is not the autoscaler's admin API. {fix}") from None
