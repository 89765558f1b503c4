"""Asks Prometheus whether metrics from a cluster's agents are arriving."""

import asyncio
import json

import httpx

from autoscaler.fleet.addresses import is_loopback

_DEADLINE_SECONDS = 30


class QueryError(Exception):
    """A Prometheus query failed. The message never quotes the URL, which may hold a password."""


async def series_from(cluster: str, url: str, token: str | None) -> int:
    """Counts the cluster's current series, except those that the service itself reports
    about it.
    """
    selector = f'k8s_cluster_name={json.dumps(cluster)},__name__!~"autoscaler.*|cicd.*|ALERTS.*"'
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    try:
        address = httpx.URL(
            f"{url.rstrip('/')}/api/v1/query", params={"query": f"count({{{selector}}})"}
        )
        async with (
            asyncio.timeout(_DEADLINE_SECONDS),
            httpx.AsyncClient(trust_env=not is_loopback(address.host), timeout=None) as client,
        ):
            response = await client.get(address, headers=headers)
        if not response.is_success:
            raise QueryError(f"Prometheus answered {response.status_code}")
        return sum(int(row["value"][1]) for row in response.json()["data"]["result"])
    except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
        raise QueryError(f"Prometheus cannot be reached: {type(error).__name__}") from None
    except (ValueError, TypeError, LookupError):
        raise QueryError("the answer is not Prometheus's") from None
