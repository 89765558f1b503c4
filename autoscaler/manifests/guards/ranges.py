"""Converts IP address ranges into the peers of a NetworkPolicy."""

from collections.abc import Iterable
from functools import lru_cache
from ipaddress import ip_network

from autoscaler.fleet.schema.network import METADATA, Block, with_nat64, within
from autoscaler.manifests.manifest import Manifest, without_blanks


def _blocks(*texts: str) -> tuple[Block, ...]:
    return tuple(map(ip_network, texts))


PRIVATE = _blocks(
    "10.0.0.0/8",
    "100.64.0.0/10",  # carrier-grade NAT
    "172.16.0.0/12",
    "192.168.0.0/16",
    "198.18.0.0/15",  # reserved, as is the next, and so used for pods and Services
    "240.0.0.0/4",
    "fc00::/7",
)
NODE_LOCAL_DNS = _blocks(
    "169.254.20.10",  # Kubernetes' add-on
    "169.254.25.10",  # Kubespray's
    "169.254.10.10/31",  # AKS's
)

_ROUTED = with_nat64(*_blocks("0.0.0.0/0", "2000::/3"))
_SPECIAL = _blocks(
    "0.0.0.0/8",
    "127.0.0.0/8",
    "192.0.0.0/24",
    "224.0.0.0/4",
    "2001::/32",  # Teredo and 6to4, which can lead to any IPv4 address
    "2002::/16",
)


def peers(blocks: Iterable[Block], closed: tuple[Block, ...] = METADATA) -> list[Manifest]:
    """Render ranges as ipBlock peers, except for the `closed` ranges inside them.

    A range that lies wholly within a closed one was named on purpose, and is kept.
    """
    return [
        {"ipBlock": without_blanks({"cidr": str(block), "except": list(_holes(block, closed))})}
        for block in dict.fromkeys(blocks)
    ]


def public_peers(also_private: Iterable[Block]) -> list[Manifest]:
    closed = (*METADATA, *with_nat64(*PRIVATE, *_SPECIAL, *also_private))
    return peers((b for b in _ROUTED if not any(within(b, c) for c in closed)), closed)


@lru_cache(maxsize=1024)  # nearly every namespace of a fleet asks the same
def _holes(block: Block, closed: tuple[Block, ...]) -> tuple[str, ...]:
    inside = {hole for hole in closed if hole != block and within(hole, block)}
    widest = [hole for hole in inside if not any(within(hole, other) for other in inside - {hole})]
    return tuple(map(str, sorted(widest, key=lambda hole: int(hole.network_address))))
