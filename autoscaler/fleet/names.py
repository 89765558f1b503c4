"""Kubernetes names for pools and runners, whatever the fleet file calls them."""

import hashlib
import re
from functools import lru_cache

_SLUG_LENGTH = 48


@lru_cache(maxsize=4096)
def kubernetes_name(name: str) -> str:
    """A DNS label. A name that had to change ends in a digest, so `a.b` and `a_b` stay apart."""
    slug = _slug(name, _SLUG_LENGTH)
    # A slug never holds "--", so no name that is kept as written can equal a changed one.
    return name if slug == name else f"{slug}--{_digest(name, 8)}"


def runner_prefix(pool: str, cluster: str) -> str:
    """How runner names start; with 8 more characters they stay within Kubernetes' 63."""
    return f"{_slug(pool, 30)}-{_slug(cluster, 16)}-{_digest(cluster, 6)}"


def _slug(name: str, length: int) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower())[:length].strip("-") or "x"


def _digest(name: str, length: int) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:length]
