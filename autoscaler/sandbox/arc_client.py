"""A client that calls the gateway as ARC's controller calls a GitHub Enterprise Server."""

import asyncio
import time
from typing import Any

import aiohttp
import jwt
from yarl import URL

_DEADLINE = aiohttp.ClientTimeout(total=30)
_AGENTS = "_apis/distributedtask/pools/0/agents"


class ArcCallError(Exception):
    """One of the simulated ARC controller's calls to the gateway failed."""


class ArcClient:
    """Registers and removes runners through one gateway URL, with one token.

    As in ARC, calls go one at a time, and a 401 does not renew the token.
    """

    def __init__(self, session: aiohttp.ClientSession, config_url: str, token: str) -> None:
        self._session, self._url, self._token = session, URL(config_url), token
        self._lock = asyncio.Lock()
        self._service, self._service_token, self._expires = "", "", 0.0

    async def register(self, scale_set_id: int, name: str) -> tuple[int, str]:
        """Returns a new runner's id and configuration. One left by a lost answer is removed for a
        retry.
        """
        path = f"_apis/runtime/runnerscalesets/{scale_set_id}/generatejitconfig"
        status, reply = await self.call("POST", path, {"name": name, "workFolder": ""})
        if status == 200:
            return reply["runner"]["id"], reply["encodedJITConfig"]
        if "AgentExistsException" in reply.get("typeName", ""):
            _, found = await self.call("GET", _AGENTS, agentName=name)
            for runner in found.get("value", ()):
                await self.remove(runner["id"])
        raise ArcCallError(f"registering {name}: {status} {reply}")

    async def remove(self, runner_id: int) -> bool:
        """Removes a registration. Returns False while the runner has a job."""
        status, reply = await self.call("DELETE", f"{_AGENTS}/{runner_id}")
        if status != 204 and "JobStillRunningException" not in reply.get("typeName", ""):
            raise ArcCallError(f"removing {runner_id}: {status} {reply}")
        return status == 204

    async def call(self, method: str, path: str, body: Any = None, **query: str) -> tuple[int, Any]:
        async with self._lock:
            if time.time() + 60 > self._expires:
                await self._sign_in()
            url = URL(f"{self._service}/{path}").with_query({**query, "api-version": "6.0-preview"})
            return await self._send(method, url, f"Bearer {self._service_token}", body)

    async def _sign_in(self) -> None:
        api = self._url.origin() / "api/v3"
        url = api / f"orgs{self._url.path}/actions/runners/registration-token"
        status, reply = await self._send("POST", url, f"Bearer {self._token}")
        if status == 201:
            url, authorization = api / "actions/runner-registration", f"RemoteAuth {reply['token']}"
            body = {"url": str(self._url), "runner_event": "register"}
            status, reply = await self._send("POST", url, authorization, body)
        if status != 200:
            raise ArcCallError(f"signing in: {status} {reply}")
        self._service, self._service_token = reply["url"].rstrip("/"), reply["token"]
        self._expires = jwt.decode(reply["token"], options={"verify_signature": False})["exp"]

    async def _send(
        self, method: str, url: URL, authorization: str, body: Any = None
    ) -> tuple[int, Any]:
        headers = {"Authorization": authorization}
        try:
            async with self._session.request(
                method, url, json=body, headers=headers, timeout=_DEADLINE
            ) as response:
                is_json = response.content_type == "application/json"
                return response.status, await response.json() if is_json else {}
        except (aiohttp.ClientError, TimeoutError) as error:
            raise ArcCallError(f"{method} {url.path}: {error!r}") from None
