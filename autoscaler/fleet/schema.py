"""The typed model of fleet.yaml. Its descriptions feed editors and the reference."""

from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from autoscaler.fleet.addresses import Origin, ScopeUrl
from autoscaler.fleet.problems import BadValueError
from autoscaler.fleet.quantities import ResourceMap
from autoscaler.fleet.values import (
    Amount,
    CashLimit,
    Count,
    Day,
    Hours,
    Integer,
    OneOrMany,
    Seconds,
    Timezone,
    Weekdays,
    matching,
)

DEFAULT_RUNNER_IMAGE = "ghcr.io/actions/actions-runner:2.336.0"

_LABEL_VALUE = r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?"
_PLAIN = "Use letters, digits, dots, dashes and underscores, starting with a letter or digit."


def _text(pattern: str, what: str, fix: str) -> AfterValidator:
    return AfterValidator(matching(pattern, what, fix))


def _written(default: str | int) -> Any:
    """A default as someone would write it in the file."""
    return Field(default)


Name = Annotated[str, _text(r"[A-Za-z0-9][\w.-]{0,99}", "a valid name", _PLAIN)]
RunnerLabel = Annotated[
    str,
    _text(r"[^,\x00-\x1f]{1,255}", "one label", "List labels one by one, as in [linux, x64]."),
]
Namespace = Annotated[
    str,
    _text(
        r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?",
        "a Kubernetes name",
        "Use up to 63 lower-case letters, digits and dashes.",
    ),
]
Image = Annotated[
    str, _text(r"[a-z0-9][\w./:@-]*", "an image", f"Write one such as {DEFAULT_RUNNER_IMAGE}.")
]
NodeLabelKey = Annotated[
    str, _text(rf"([a-z0-9]([a-z0-9.-]*[a-z0-9])?/)?{_LABEL_VALUE}", "a Kubernetes label", _PLAIN)
]
NodeLabelValue = Annotated[
    str,
    _text(f"({_LABEL_VALUE})?", "a Kubernetes label's value", _PLAIN),
    WithJsonSchema({"type": ["string", "number", "boolean"], "$comment": "text"}),
]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, validate_default=True, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _blank_means_default(cls, data: Any) -> Any:
        if isinstance(data, dict):
            return {k: v for k, v in data.items() if v is not None or k not in cls.model_fields}
        return {} if data is None else data


class GitHub(Section):
    url: ScopeUrl
    """The repository, organisation or enterprise, on github.com or GitHub Enterprise Server."""
    runner_group: str = "Default"
    """The runner group that holds the scale sets. It must exist."""
    registrations_per_5_minutes: Count = 1500
    """GitHub's limit on new runners. Lower it if other runners register in the same scope."""

    @field_validator("registrations_per_5_minutes")
    @classmethod
    def _some(cls, limit: int) -> int:
        if not limit:
            raise BadValueError("no runner could ever register", "Use 1 or more.")
        return limit


class Hub(Section):
    url: Origin
    """The public listener, as GitHub and the clusters reach it. No path."""


class Scheduling(Section):
    strategy: Literal["lowest-cash", "proportional"] = "lowest-cash"
    """How clusters are chosen. `lowest-cash` has no planner yet and acts as `proportional`."""
    timezone: Timezone = _written("UTC")
    """The time zone of every `min_idle_schedule`."""
    idle_timeout: Seconds = _written("1m")
    """How long a surplus runner waits for a job before it is retired."""
    unschedulable_timeout: Seconds = _written("5m")
    """How long a pod may find no node before its runner is placed elsewhere."""
    start_timeout: Seconds = _written("15m")
    """How long a runner may take to start, image pull included, before it is replaced."""
    unreachable_timeout: Seconds = _written("30s")
    """How long a cluster may be unreachable before its waiting runners are placed elsewhere."""


class Grant(Section):
    amount: Amount
    """The credit granted, in the currency of the prices."""
    starts: Day
    """The first day on which it can be spent (UTC)."""
    expires: Day
    """The first day on which it no longer can (UTC)."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.expires <= self.starts:
            message = f"expires ({self.expires}) is not after starts ({self.starts})"
            raise BadValueError(message, "Correct one of the two dates.")
        return self


class Account(Section):
    sponsor: str | None = None
    """Who provides the account."""
    grants: tuple[Grant, ...] = ()
    """Credit, spent in order of expiry."""
    cash_limit_per_month: CashLimit = _written(0)
    """What may be spent beyond credit in a calendar month (UTC)."""

    @model_validator(mode="after")
    def _can_pay(self) -> Self:
        if not self.grants and not self.cash_limit_per_month:
            fix = "Add grants, or set cash_limit_per_month."
            raise BadValueError("the account has neither credit nor cash to spend", fix)
        return self


class Toleration(Section):
    key: NodeLabelKey | None = None
    """The taint's key. Omitted, with `Exists`, it matches every taint."""
    operator: Literal["Equal", "Exists"] = "Equal"
    """Whether the taint's value must equal `value`."""
    value: NodeLabelValue | None = None
    """The taint's value."""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    """Omitted, it matches every effect."""
    toleration_seconds: Count | None = Field(None, alias="tolerationSeconds")
    """How long a `NoExecute` taint is borne."""

    @model_validator(mode="after")
    def _as_kubernetes_demands(self) -> Self:
        if self.operator == "Exists" and self.value:
            raise BadValueError("'Exists' takes no value", "Remove value, or use 'Equal'.")
        if self.operator == "Equal" and not self.key:
            raise BadValueError("'Equal' needs a key", "Add key, or use 'Exists'.")
        if self.toleration_seconds is not None and self.effect != "NoExecute":
            raise BadValueError("tolerationSeconds needs NoExecute", "Add 'effect: NoExecute'.")
        return self


class NodeChoice(Section):
    node_selector: dict[NodeLabelKey, NodeLabelValue] = {}
    """Labels that a runner's node must have. An offer's beat its pool's, then its cluster's."""
    tolerations: tuple[Toleration, ...] = ()
    """Taints that runners bear. Those of the cluster, the pool and the offer add up."""


class Offer(NodeChoice):
    price_per_hour: Amount | None = None
    """What one runner costs here. Required if the cluster has an account."""
    max_runners: Count | None = None
    """The most runners of this pool on this cluster."""


class Arc(Section):
    namespace: Namespace = "arc-systems"
    """Where ARC's controller is installed."""
    service_account: Namespace = "arc-gha-rs-controller"
    """The controller's service account; the default is that of a Helm release called `arc`."""


class Cluster(NodeChoice):
    provider: Literal["aws", "gcp", "azure", "byo"] = "byo"
    """Whose cloud it runs in."""
    region: str | None = None
    """The provider's name for its region."""
    account: str | None = None
    """The account that pays. Omitted, the cluster costs nothing."""
    weight: Amount = _written(1)
    """The operator's weight. At 0 the cluster gets no new runners."""
    capacity: ResourceMap = {}
    """What all runners together may request. An unlisted resource has no ceiling."""
    pools: dict[str, Offer] = {}
    """The pools that it offers."""
    context: str | None = None
    """Its kubeconfig context, by default the cluster's name."""
    namespace: Namespace = "ci-runners"
    """Where its runners live."""
    arc: Arc = Arc()
    """How to find ARC's controller."""


class IdleWindow(Section):
    min_idle: Count
    """Replaces the pool's `min_idle` during the window."""
    days: Weekdays = _written("mon-sun")
    """The days on which the window opens, as in `mon-fri` or `[sat, sun]`."""
    hours: Hours = _written("0-24")
    """From one hour up to, not including, another. `22-6` runs into the next day."""

    def covers(self, moment: datetime) -> bool:
        today, yesterday = moment.weekday(), (moment.weekday() - 1) % 7
        return (today in self.days and moment.hour in self.hours) or (
            yesterday in self.days and moment.hour + 24 in self.hours
        )


class Pool(NodeChoice):
    resources: ResourceMap
    """What one runner requests, as Kubernetes quantities."""
    labels: Annotated[tuple[RunnerLabel, ...], OneOrMany] = ()
    """Further `runs-on` labels besides the pool's name."""
    image: Image = DEFAULT_RUNNER_IMAGE
    """The runner image. GitHub retires old runner versions, so keep it current."""
    min_idle: Count = 0
    """Runners kept warm beyond demand."""
    min_idle_schedule: tuple[IdleWindow, ...] = ()
    """Other values of `min_idle` by weekday and hour. The first window that matches wins."""
    max_runners: Count | None = None
    """The most runners of this pool in the whole fleet."""
    priority: Integer = 0
    """Pools with a higher priority get scarce room first."""

    def min_idle_at(self, moment: datetime) -> int:
        return next((w.min_idle for w in self.min_idle_schedule if w.covers(moment)), self.min_idle)


class Fleet(Section):
    version: Annotated[Literal["1"], WithJsonSchema({"enum": [1, "1"], "$comment": "1"})]
    """The file format's version."""
    github: GitHub
    """Where jobs come from."""
    hub: Hub | None = None
    """Where the autoscaler is. Needed only to place real runners."""
    scheduling: Scheduling = Scheduling()
    """How runners are placed and withdrawn."""
    accounts: dict[Name, Account] = {}
    """Who pays."""
    clusters: dict[Name, Cluster]
    """Where runners can run."""
    pools: dict[Name, Pool]
    """The kinds of runner. Each is one GitHub scale set, and its name is a `runs-on` label."""

    @cached_property
    def offers(self) -> dict[str, dict[str, Offer]]:
        """Pool, then cluster, to the offer."""
        return {
            pool: {name: c.pools[pool] for name, c in self.clusters.items() if pool in c.pools}
            for pool in self.pools
        }

    def price(self, cluster: str, pool: str) -> Decimal:
        spec = self.clusters[cluster]
        return (spec.pools[pool].price_per_hour if spec.account else None) or Decimal(0)

    def labels_of(self, pool: str) -> tuple[str, ...]:
        """The pool's name, then its further labels, without repeats."""
        unique: dict[str, str] = {}
        for label in (pool, *self.pools[pool].labels):
            unique.setdefault(label.casefold(), label)
        return tuple(unique.values())

    def pools_serving(self, labels: Iterable[str]) -> list[str]:
        """The pools that have every one of a job's labels, most modest first."""
        holders = [self._pools_by_label.get(label.casefold(), []) for label in labels]
        if not holders:
            return []
        return [pool for pool in holders[0] if all(pool in others for others in holders[1:])]

    @cached_property
    def _pools_by_label(self) -> dict[str, list[str]]:
        def appetite(pool: str) -> tuple[int, int, int, str]:
            size = self.pools[pool].resources
            devices = sum(amount for name, amount in size.items() if "/" in name)
            return devices, size.get("cpu", 0), size.get("memory", 0), pool

        index: dict[str, list[str]] = {}
        for pool in sorted(self.pools, key=appetite):
            for label in self.labels_of(pool):
                index.setdefault(label.casefold(), []).append(pool)
        return index


def json_schema() -> dict[str, Any]:
    """The schema for editors. It allows what the loader does: blank values and `x-` keys."""
    schema = Fleet.model_json_schema()
    for section in (schema, *schema["$defs"].values()):
        for key, value in section["properties"].items():
            if key not in section.get("required", ()) and "type" in value:
                kinds = value["type"]
                value["type"] = [*([kinds] if isinstance(kinds, str) else kinds), "null"]
        if "required" not in section:
            section["type"] = ["object", "null"]
    schema["$defs"]["Pool"]["properties"]["labels"]["type"].append("string")
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "title": "fleet.yaml",
        "patternProperties": {"^x-": {}},
    }
