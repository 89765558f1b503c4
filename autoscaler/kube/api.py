"""A JSON client for one cluster's API server, with a deadline on every call.

kubernetes-asyncio is used only to read the kubeconfig. Its client follows redirects and reads
answers of any size, and its typed models would cost more than all other work on a pod.
"""

import asyncio
import json
import zlib
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from typing import Any

import aiohttp
from aiohttp.http import HttpProcessingError
from kubernetes_asyncio.client import Configuration

from autoscaler.kube import bodies, untrusted
from autoscaler.kube.cpu_share import CpuShare
from autoscaler.kube.kubeconfig import load_context
from autoscaler.kube.throttling import ThrottledError, retrying_throttled
from autoscaler.kube.transport import session_for
from autoscaler.model.clusters import ClusterError, ClusterRefusedError
from autoscaler.model.objects import PROJECT

Json = dict[str, Any]

DEADLINE_SECONDS = 15.0
MERGE_PATCH = "application/merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"
NOT_KUBERNETES = "the answer is not a Kubernetes API server's"

_WATCH_SECONDS = 60  # also the longest that a silently dead watch goes unnoticed
_TRANSIENT = (401, 408)
_MAX_MESSAGE = 500
_MALFORMED = (ValueError, TypeError, KeyError, RecursionError, zlib.error)
_HEADERS = {"Accept": "application/json", "Accept-Encoding": "gzip", "User-Agent": PROJECT}


class StatusError(ClusterError):
    """The API server answered with an HTTP error status."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class RefusedStatusError(StatusError, ClusterRefusedError):
    """The API server rejected a request with a 4xx status that a retry would not change."""


class Api:
    """Sends requests to one cluster's API server, and watches its objects."""

    def __init__(
        self,
        session: aiohttp.ClientSession,
        configuration: Configuration,
        ca: str | None,
        deadline: float,
        cpu_share: CpuShare,
    ) -> None:
        self.ca = ca
        """A digest of the certificates that this connection checks the server against."""
        self.cpu_share = cpu_share
        self._session, self._deadline = session, deadline
        self._configuration: Any = configuration

    async def request(
        self,
        method: str,
        path: str,
        query: Mapping[str, object] | None = None,
        body: Json | None = None,
        content_type: str = "application/json",
    ) -> Json:
        async def once() -> Json:
            with self._translated():
                async with (
                    asyncio.timeout(self._deadline),
                    await self._send(method, path, query, body, content_type) as response,
                ):
                    return await self._read(response)

        # Only reads are retried. A write may be out of date after the wait, so its caller decides.
        return await (retrying_throttled(once) if method == "GET" else once())

    async def watch(self, path: str, query: Mapping[str, object]) -> AsyncGenerator[Json, None]:
        """Yields events until the server ends the watch. An expired one raises StatusError(410).

        The caller's work on an event is charged to this cluster's CPU share, so it must not await.
        """
        query = {**query, "watch": 1, "allowWatchBookmarks": 1, "timeoutSeconds": _WATCH_SECONDS}
        with self._translated():
            async with asyncio.timeout(self._deadline):
                response = await self._send("GET", path, query, None, "application/json")
            async with response, aclosing(bodies.lines(response, self.cpu_share)) as lines:
                async for line in lines:
                    with self.cpu_share.working():
                        event = bodies.parsed(line)
                        if event["type"] == "ERROR":
                            status = untrusted.part(event, "object")
                            raise _status_error(untrusted.whole(status.get("code"), 500), status)
                        yield event
                        del event  # or a quiet watch would hold on to it

    async def _send(
        self,
        method: str,
        path: str,
        query: Mapping[str, object] | None,
        body: Json | None,
        content_type: str,
    ) -> aiohttp.ClientResponse:
        settings = self._configuration
        headers = _HEADERS | {"Content-Type": content_type}
        if bearer := (await settings.auth_settings()).get("BearerToken"):
            headers["Authorization"] = bearer["value"]
        await self.cpu_share.throttle()
        response = await self._session.request(
            method,
            settings.host + path,
            params={key: str(value) for key, value in (query or {}).items()},
            headers=headers,
            data=None if body is None else json.dumps(body),
            allow_redirects=False,  # a cluster could aim the hub at the hub's own network
            proxy=settings.proxy or None,
            server_hostname=settings.tls_server_name or None,
            timeout=aiohttp.ClientTimeout(total=_WATCH_SECONDS + self._deadline),
        )
        if response.status < 300:
            return response
        async with response:
            status: Json = {"message": response.reason}
            with suppress(*_MALFORMED, bodies.TooLargeError):
                status["message"] = (await self._read(response))["message"]
        with suppress(ValueError):
            status["details"] = {"retryAfterSeconds": int(response.headers.get("Retry-After", ""))}
        raise _status_error(response.status, status)

    async def _read(self, response: aiohttp.ClientResponse) -> Json:
        data = await bodies.whole(response, self.cpu_share)
        with self.cpu_share.working():
            return bodies.parsed(data)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            raise ClusterError(f"the API server did not answer in {self._deadline:g} s") from None
        except RecursionError:
            raise ClusterError(NOT_KUBERNETES) from None
        except (aiohttp.ClientError, HttpProcessingError, OSError, RuntimeError) as error:
            why = untrusted.text(str(error), _MAX_MESSAGE)
            raise ClusterError(f"cannot reach the API server: {why}") from None
        except _MALFORMED:
            raise ClusterError(NOT_KUBERNETES) from None


@asynccontextmanager
async def connect(
    context: str,
    kubeconfig: str | None = None,
    deadline: float = DEADLINE_SECONDS,
    cpu_share: CpuShare | None = None,
) -> AsyncIterator[Api]:
    """Connects to a cluster. The kubeconfig is read each time, to pick up rotated credentials."""
    configuration, trust = await load_context(context, kubeconfig, deadline)
    async with session_for(configuration, trust) as session:
        yield Api(session, configuration, trust.digest, deadline, cpu_share or CpuShare())


def _status_error(code: int, status: Json) -> ClusterError:
    refused = 400 <= code < 500 and code not in _TRANSIENT
    why = untrusted.text(status.get("message"), _MAX_MESSAGE)
    message = f"the API server answered {code}: {why}"
    if code == 429:
        wait = untrusted.part(status, "details").get("retryAfterSeconds")
        return ThrottledError(message, untrusted.whole(wait))
    return (RefusedStatusError if refused else StatusError)(message, code)
