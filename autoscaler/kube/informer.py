"""An informer, which keeps a live copy of one kind of Kubernetes object by list and watch."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from typing import Generic, TypeVar

from autoscaler.kube import untrusted
from autoscaler.kube.api import NOT_KUBERNETES, Api, Json, StatusError
from autoscaler.kube.bodies import TooLargeError
from autoscaler.kube.throttling import retrying_throttled
from autoscaler.model.clusters import ClusterError, ClusterRefusedError
from autoscaler.model.objects import MANAGED_BY

T = TypeVar("T")

OURS = ",".join(f"{name}={value}" for name, value in MANAGED_BY.items())
_PAGE, _MAX_PAGES = 250, 5000
_PAUSE_SECONDS = 0.1
_MAX_CACHE_SIZE = 8 * 2**20
"""The limit on the cache of one kind, in characters. 10,000 runners take up to 75% of it."""
_MAX_TOKEN = 2000


class Informer(Generic[T]):
    """Caches what `digest` extracts from each object of one kind, and reports changes to that.

    An object whose digest is None is not cached.
    """

    def __init__(
        self,
        api: Api,
        path: str,
        digest: Callable[[Json], T | None],
        changed: Callable[[str], None],
        selector: str = OURS,
        fields: str = "",
    ) -> None:
        self.items: dict[str, T] = {}
        self._api, self._path, self._query = api, path, {"labelSelector": selector}
        if fields:
            self._query["fieldSelector"] = fields
        self._digest, self._changed = digest, changed
        self._version, self._page, self._cache_size = "", _PAGE, 0

    async def relist(self) -> None:
        found, size = dict[str, T](), 0
        async for items in self._pages():
            with self._api.cpu_share.working():
                for item in items:
                    if (name := _name_of(item)) and (value := self._digest(item)) is not None:
                        found[name] = value
                        self._check_size(size := size + _size(name, value))
        with self._api.cpu_share.working():
            for name in self.items.keys() - found.keys():
                self._set(name, None)
            for name, value in found.items():
                self._set(name, value)
        self._cache_size = size

    async def follow(self) -> None:
        while True:
            try:
                await retrying_throttled(self._watch)
            except StatusError as error:
                if error.status != 410:
                    raise
                await self.relist()
            await asyncio.sleep(_PAUSE_SECONDS)  # in case every watch ends at once

    async def _watch(self) -> None:
        query = self._query | {"resourceVersion": self._version}
        async with aclosing(self._api.watch(self._path, query)) as events:
            async for event in events:
                self._apply(event["type"], untrusted.part(event, "object"))

    async def _pages(self) -> AsyncIterator[list[Json]]:
        query: Json = dict(self._query)
        for _ in range(_MAX_PAGES):
            try:
                page = await self._api.request("GET", self._path, query | {"limit": self._page})
            except TooLargeError:
                if self._page == 1:
                    raise
                self._page = max(self._page // 4, 1)
                continue
            if not isinstance(items := page.get("items", False), list | None):
                raise ClusterError(NOT_KUBERNETES)
            if len(items or ()) > _PAGE:
                raise TooLargeError
            yield items or []
            query["continue"] = _token(page, "continue")
            if not query["continue"]:
                self._version = _token(page, "resourceVersion")
                return
        raise self._too_many()

    def _apply(self, kind: object, item: Json) -> None:
        self._version = _token(item, "resourceVersion")
        if kind == "BOOKMARK" or not (name := _name_of(item)):
            return
        value = None if kind == "DELETED" else self._digest(item)
        if value != (old := self.items.get(name)):
            self._check_size(size := self._cache_size + _size(name, value) - _size(name, old))
            self._cache_size = size
            self._set(name, value)

    def _set(self, name: str, value: T | None) -> None:
        if value == self.items.get(name):
            return
        if value is None:
            del self.items[name]
        else:
            self.items[name] = value
        self._changed(name)

    def _check_size(self, size: int) -> None:
        if size > _MAX_CACHE_SIZE:
            raise self._too_many()

    def _too_many(self) -> ClusterRefusedError:
        return ClusterRefusedError(f"it has more {self._path.rpartition('/')[2]} than can be kept")


def _name_of(item: object) -> str | None:
    return untrusted.name(untrusted.part(item, "metadata").get("name"))


def _token(item: Json, key: str) -> str:
    return untrusted.text(untrusted.part(item, "metadata").get(key), _MAX_TOKEN)


def _size(name: str, value: object) -> int:
    return 0 if value is None else len(name) + len(repr(value))
