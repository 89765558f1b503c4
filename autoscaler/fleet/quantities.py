"""Kubernetes resource quantities, held as whole thousandths so that sums are exact."""

import math
import re
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Annotated

from pydantic import AfterValidator, PlainValidator, WithJsonSchema

from autoscaler.errors import nearest
from autoscaler.fleet.problems import BadValueError
from autoscaler.fleet.values import DropsBlanks

Resources = Mapping[str, int]
"""Resource name to thousandths: 8 CPUs are 8000, and one byte is 1000."""

GPU = "nvidia.com/gpu"
LIMITS = "limits."
"""The prefix that marks a quota resource as counted by limits, not by requests."""

_BINARY = {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", 1)}
_DECIMAL = {letter: 1000**power for power, letter in enumerate("kMGTPE", 1)}
_UNITS: dict[str, Fraction | int] = {"": 1, "m": Fraction(1, 1000), **_BINARY, **_DECIMAL}
_QUANTITY = re.compile(r"\+?((?:\d{1,20}\.?\d{0,20}|\.\d{1,20})(?:[eE][+-]?\d\d?)?)\s*([A-Za-z]*)")
_STANDARD = ("cpu", "memory", "ephemeral-storage")
_QUALIFIED = re.compile(
    r"hugepages-\w+|[a-z0-9]([a-z0-9.-]*[a-z0-9])?/[A-Za-z0-9][\w.-]*", re.ASCII
)
_ALIASES = {"gpu": GPU, "gpus": GPU, "ram": "memory", "disk": "ephemeral-storage", "cores": "cpu"}
_MIN_BYTES = 1024**2


def parse_quantity(value: object) -> int:
    match = _QUANTITY.fullmatch(str(value).replace("_", ""))
    if not match:
        what = "no quantity is given" if value is None else f"{value!r} is not a quantity"
        raise BadValueError(what, "Write one such as 8, 500m or 16Gi.")
    number, unit = match.groups()
    if unit not in _UNITS:
        binary = f"{unit[0].upper()}i"
        example = f"{number}{binary}" if binary in _BINARY else number
        raise BadValueError(f"'{unit}' is not a Kubernetes unit", f"Did you mean {example}?")
    return math.ceil(Fraction(number) * _UNITS[unit] * 1000)


def format_quantity(resource: str, thousandths: int) -> str:
    whole, rest = divmod(thousandths, 1000)
    if rest:
        return f"{thousandths}m"
    if whole and _in_bytes(resource):
        units = sorted((_BINARY | _DECIMAL).items(), key=lambda unit: -unit[1])
        return next((f"{whole // n}{unit}" for unit, n in units if whole % n == 0), str(whole))
    return str(whole)


def added(*parts: Resources) -> dict[str, int]:
    total: dict[str, int] = {}
    for part in parts:
        for name, amount in part.items():
            total[name] = total.get(name, 0) + amount
    return total


def in_node_pool(resources: Resources, node_pool: str | None) -> dict[str, int]:
    """Qualify resources with a node pool's name, as in `cpu@gpu-nodes`.

    The scheduler then treats the node pool's capacity as one more resource.
    """
    return {f"{name}@{node_pool}": amount for name, amount in resources.items() if node_pool}


def describe(resource: str, thousandths: int) -> str:
    name, _, node_pool = resource.partition("@")
    where = f" in node pool {node_pool}" if node_pool else ""
    return f"{format_quantity(name, thousandths)} {name}{where}"


def priced_units(resource: str, thousandths: int) -> Decimal:
    """Convert a quantity to the unit in which it is priced: CPUs, GiB or devices."""
    return Decimal(thousandths) / 1000 / (2**30 if _in_bytes(resource) else 1)


def format_resources(resources: Resources) -> dict[str, str]:
    return {name: format_quantity(name, amount) for name, amount in resources.items()}


def how_many_fit(size: Resources, capacity: Resources) -> int | None:
    """How many runners of this size fit the capacity, or None if nothing limits them."""
    counts = (capacity[name] // need for name, need in size.items() if need and name in capacity)
    return min(counts, default=None)


def _in_bytes(resource: str) -> bool:
    resource = resource.partition("@")[0].removeprefix(LIMITS)
    return resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")


def _resource_name(name: str) -> str:
    # A misspelt name would pass for another vendor's resource, and so escape the GPU limit.
    if name != GPU and sorted(name.casefold().rstrip("s")) == sorted(GPU):
        raise BadValueError("unknown resource", f"Did you mean '{GPU}'?")
    if name in _STANDARD or _QUALIFIED.fullmatch(name):
        return name
    if name in ("requests", "limits"):
        raise BadValueError("unknown resource", f"Drop this level: write {{cpu: 8}}, not {name}.")
    match = _ALIASES.get(name.casefold()) or nearest(name, [*_STANDARD, GPU])
    fix = f"Use {', '.join(_STANDARD)}, or a full name such as {GPU}."
    raise BadValueError("unknown resource", f"Did you mean '{match}'?" if match else fix)


def _plausible(resources: dict[str, int]) -> dict[str, int]:
    for name, amount in resources.items():
        written = format_quantity(name, amount)
        if _in_bytes(name) and 0 < amount < _MIN_BYTES * 1000:
            raise BadValueError(
                f"{name} is {written}, which counts bytes", "Add a unit, as in 512Mi or 16Gi."
            )
        if "/" in name and amount % 1000:
            raise BadValueError(f"{name} is {written}, not a whole number", "Round it up.")
    return resources


Quantity = Annotated[
    int,
    PlainValidator(parse_quantity),
    WithJsonSchema({"type": ["string", "number"], "$comment": "quantity"}),
]
ResourceName = Annotated[str, AfterValidator(_resource_name)]
ResourceMap = Annotated[dict[ResourceName, Quantity], DropsBlanks, AfterValidator(_plausible)]
