"""A live copy of one kind of object in one namespace: list, then watch, and list again."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from typing import Generic, TypeVar

from autoscaler.clusters.api import Api, Json, StatusError
from autoscaler.model.objects import MANAGED_BY

T = TypeVar("T")

OURS = {"labelSelector": ",".join(f"{name}={value}" for name, value in MANAGED_BY.items())}
_PAGE = 500
_PAUSE_SECONDS = 0.1


class Informer(Generic[T]):
    """Keeps only what `digest` takes from each object, and reports only changes to that."""

    def __init__(
        self, api: Api, path: str, digest: Callable[[Json], T], changed: Callable[[str], None]
    ) -> None:
        self.items: dict[str, T] = {}
        self._api, self._path = api, path
        self._digest, self._changed = digest, changed
        self._version = ""

    async def relist(self) -> None:
        found: dict[str, T] = {}
        query: Json = {**OURS, "limit": _PAGE}
        while True:
            page = await self._api.request("GET", self._path, query)
            found |= {item["metadata"]["name"]: self._digest(item) for item in page["items"] or ()}
            if not page["metadata"].get("continue"):
                break
            query["continue"] = page["metadata"]["continue"]
        self._version = page["metadata"]["resourceVersion"]
        for name in self.items.keys() | found.keys():
            self._set(name, found.get(name))

    async def follow(self) -> None:
        while True:
            query = {**OURS, "resourceVersion": self._version}
            try:
                async with aclosing(self._api.watch(self._path, query)) as events:
                    async for event in events:
                        self._apply(event["type"], event["object"])
            except StatusError as error:
                if error.status != 410:
                    raise
                await self.relist()
            await asyncio.sleep(_PAUSE_SECONDS)  # in case every watch ends at once

    def _apply(self, kind: str, item: Json) -> None:
        self._version = item["metadata"]["resourceVersion"]
        if kind != "BOOKMARK":
            self._set(item["metadata"]["name"], None if kind == "DELETED" else self._digest(item))

    def _set(self, name: str, value: T | None) -> None:
        if value == self.items.get(name):
            return
        if value is None:
            del self.items[name]
        else:
            self.items[name] = value
        self._changed(name)
