"""Reads the maintenance windows that clouds announce on their nodes."""

import logging
from collections.abc import Mapping

from autoscaler.model.maintenance import Source, Window
from autoscaler.model.nodes import Node
from autoscaler.providers.registry import load_provider

log = logging.getLogger(__name__)

_MOST = 200  # of one cluster, since each is named in every runner's pod
_LATEST = 10**10


class Notices:
    """One cluster's announced windows, read again when its nodes change, and not too often."""

    def __init__(self, cluster: str, pause: float) -> None:
        self.windows: list[Window] = []
        self._cluster, self._pause = cluster, pause
        self._nodes: Mapping[str, Node] | None = None
        self._read_at, self._problem = 0.0, ""

    def on_nodes(self, provider: str, nodes: Mapping[str, Node], now: float) -> None:
        if nodes is self._nodes or now - self._read_at < self._pause:
            return
        self._nodes, self._read_at = nodes, now
        try:
            found = [
                Window(
                    self._cluster,
                    min(max(float(notice.starts or now), 0), _LATEST),
                    None,
                    str(notice.reason),
                    name,
                    Source.NOTICE,
                )
                for name, node in nodes.items()
                for notice in load_provider(provider).notices(node)
            ]
        except Exception as error:  # another's provider can raise anything
            if repr(error) != self._problem:
                log.warning("cluster %s: its notices cannot be read: %r", self._cluster, error)
            self._problem = repr(error)
        else:
            self.windows = sorted(found, key=lambda window: window.starts)[:_MOST]
