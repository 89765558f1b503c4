"""One cluster's API server, as plain JSON, with a deadline on every call.

kubernetes-asyncio reads the kubeconfig and authenticates. Its typed models are skipped: building
them would cost more than everything else that the autoscaler does with a pod.
"""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

import aiohttp
from kubernetes_asyncio.client import ApiClient

from autoscaler.clusters.kubeconfig import api_client
from autoscaler.model.clusters import ClusterError, ClusterRefusedError

Json = dict[str, Any]

DEADLINE_SECONDS = 15.0
MERGE_PATCH = "application/merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"

_WATCH_SECONDS = 60  # also the longest that a silently dead watch goes unnoticed
_PASSING = (401, 408, 429)


class StatusError(ClusterError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class RefusedStatusError(StatusError, ClusterRefusedError):
    pass


class Api:
    def __init__(self, client: ApiClient, deadline: float) -> None:
        self._client: Any = client
        self._deadline = deadline

    async def request(
        self,
        method: str,
        path: str,
        query: Mapping[str, object] | None = None,
        body: Json | None = None,
        content_type: str = "application/json",
    ) -> Json:
        with self._translated():
            async with (
                asyncio.timeout(self._deadline),
                await self._send(method, path, query, body, content_type) as response,
            ):
                return dict(json.loads(await response.read()))

    async def watch(self, path: str, query: Mapping[str, object]) -> AsyncGenerator[Json, None]:
        """Events until the server ends the watch. An expired one raises StatusError(410)."""
        query = {**query, "watch": 1, "allowWatchBookmarks": 1, "timeoutSeconds": _WATCH_SECONDS}
        with self._translated():
            async with asyncio.timeout(self._deadline):
                response = await self._send("GET", path, query, None, "application/json")
            async with response:
                async for line in response.content:
                    event = json.loads(line)
                    if event["type"] == "ERROR":
                        raise _status_error(event["object"].get("code", 500), event["object"])
                    yield event

    async def _send(
        self,
        method: str,
        path: str,
        query: Mapping[str, object] | None,
        body: Json | None,
        content_type: str,
    ) -> aiohttp.ClientResponse:
        response: aiohttp.ClientResponse = await self._client.call_api(
            path,
            method,
            query_params=list((query or {}).items()),
            header_params={"Accept": "application/json", "Content-Type": content_type},
            body=body,
            auth_settings=["BearerToken"],
            _preload_content=False,
            _request_timeout=_WATCH_SECONDS + self._deadline,
        )
        if response.status < 300:
            return response
        async with response:
            status: Json = {"message": response.reason}
            with suppress(ValueError, TypeError):
                status |= json.loads(await response.read())
        raise _status_error(response.status, status)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            raise ClusterError(f"the API server did not answer in {self._deadline:g} s") from None
        except (aiohttp.ClientError, OSError, RuntimeError) as error:
            raise ClusterError(f"cannot reach the API server: {error}") from None
        except (ValueError, TypeError, KeyError):
            raise ClusterError("the answer is not a Kubernetes API server's") from None


@asynccontextmanager
async def connect(
    context: str, kubeconfig: str | None = None, deadline: float = DEADLINE_SECONDS
) -> AsyncIterator[Api]:
    """Reads the kubeconfig afresh, so reconnecting picks up rotated credentials."""
    client = await api_client(context, kubeconfig, deadline)
    async with client:
        yield Api(client, deadline)


def _status_error(code: int, status: Json) -> StatusError:
    refused = 400 <= code < 500 and code not in _PASSING
    message = f"the API server answered {code}: {str(status.get('message'))[:500]}"
    return (RefusedStatusError if refused else StatusError)(message, code)
