"""The kinds of runner."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import field_validator

from autoscaler.fleet.problems import BadValueError
from autoscaler.fleet.quantities import Quantity, ResourceMap, Resources, parse_quantity
from autoscaler.fleet.schema.base import Image, Name, Names, RunnerLabel, Section, written
from autoscaler.fleet.schema.nodes import PodChoice
from autoscaler.fleet.schema.privileges import Privileges
from autoscaler.fleet.schema.promotion import ImagePolicy
from autoscaler.fleet.values import Count, Flag, Hours, Integer, OneOrMany, Seconds, Weekdays

RUNNER_REPOSITORY = "ghcr.io/actions/actions-runner"
DEFAULT_RUNNER_IMAGE = f"{RUNNER_REPOSITORY}:2.336.0"
"""What is rendered for a pool that follows releases. The service replaces it with newer ones."""
DEFAULT_DIND_IMAGE = "docker:29.7.1-dind"
SMALLEST_REQUEST = {"cpu": parse_quantity("10m"), "memory": parse_quantity("32Mi")}
"""In the Kubernetes modes, what a container requests that names no size, such as a service."""

_MAX_PATIENCE_HOURS = 12


class IdleWindow(Section):
    min_idle: Count
    """Replaces the pool's `min_idle` during the window."""
    days: Weekdays = written("mon-sun")
    """The days on which the window opens, as in `mon-fri` or `[sat, sun]`."""
    hours: Hours = written("0-24")
    """From one hour up to, not including, another. `22-6` runs into the next day."""

    def covers(self, moment: datetime) -> bool:
        today, yesterday = moment.weekday(), (moment.weekday() - 1) % 7
        return (today in self.days and moment.hour in self.hours) or (
            yesterday in self.days and moment.hour + 24 in self.hours
        )


class Dind(Section):
    image: Image = DEFAULT_DIND_IMAGE
    """The daemon's image."""
    resources: ResourceMap = written({"cpu": "250m", "memory": "512Mi"})
    """What it requests on top of the pool's resources. It may use as much as those."""


class WorkVolume(Section):
    size: Quantity = written("20Gi")
    """It holds the checkout and everything that the job writes there."""
    storage_class: str | None = None
    """Omitted, the cluster's default."""

    @field_validator("size")
    @classmethod
    def _has_a_unit(cls, size: int) -> int:
        if size < parse_quantity("1Mi"):
            raise BadValueError("it counts bytes, so no job would fit", "Add a unit, as in 20Gi.")
        return size


class Pool(PodChoice):
    extends: Names = ()
    """Pools to inherit from; the last wins."""
    abstract: Flag = False
    """It exists only to be extended."""
    tags: Annotated[tuple[Name, ...], OneOrMany] = ()
    """For clusters' offer rules to select it by. GitHub never sees them."""
    resources: ResourceMap
    """The size of the runner's container, or in the Kubernetes modes the job's."""
    labels: Annotated[tuple[RunnerLabel, ...], OneOrMany] = ()
    """Further `runs-on` labels besides the scale set's name."""
    image: Image = DEFAULT_RUNNER_IMAGE
    """Pins the runner image, which you must then keep current. Omitted, the pool follows GitHub's
    runner releases, starting from this one."""
    image_policy: ImagePolicy | None = None
    """Have Kargo promote newer versions of `image`. Editing `image` resets every stage to it."""
    min_idle: Count = 0
    """Runners kept warm beyond demand."""
    min_idle_schedule: tuple[IdleWindow, ...] = ()
    """Other values of `min_idle` by weekday and hour. The first window that matches wins."""
    max_runners: Count | None = None
    """The most runners of this pool in the whole fleet."""
    priority: Integer = 0
    """Pools with a higher priority get scarce room first."""
    patience: Seconds = written(0)
    """Under `lowest-cash`, how long a job may wait for room on a cheaper cluster."""
    container_mode: Literal["none", "dind", "kubernetes", "kubernetes-novolume"] = "none"
    """How jobs run containers, as in ARC's chart."""
    runner_resources: ResourceMap = written({"cpu": "500m", "memory": "1Gi"})
    """In the Kubernetes modes, the size of the runner's own pod."""
    service_resources: ResourceMap = {}
    """In the Kubernetes modes, the `cpu` and `memory` that each of a workflow's services requests
    and is limited to. Omitted, a service requests 10m and 32Mi, and has no limit."""
    reserve: Flag = False
    """In the Kubernetes modes, secure a node for the job's pod before the runner is created."""
    work_volume: WorkVolume = WorkVolume()
    """In `kubernetes` mode, the volume that the two pods share."""
    dind: Dind = Dind()
    """In `dind` mode, the Docker daemon."""
    pod_security: Literal["restricted", "baseline", "privileged"] | None = None
    """Its namespace's Pod Security level: by default `baseline`, or `privileged` for `dind`."""
    allow: Privileges = Privileges()
    """What its pods may have that the policy refuses to others."""
    trust: Literal["any", "owned"] = "any"
    """`owned` keeps it off donated clusters, and out of the namespaces of other pools."""
    github_target: str | None = None
    """One of `github.targets`, in place of `github.url`."""
    runner_group: str | None = None
    """In place of its target's runner group."""
    scale_set_name: RunnerLabel | None = None
    """The scale set's name and first label, in place of the pool's name."""

    @field_validator("patience")
    @classmethod
    def _within_reason(cls, seconds: float) -> float:
        if seconds > _MAX_PATIENCE_HOURS * 3600:
            fix = f"Use {_MAX_PATIENCE_HOURS}h or less."
            raise BadValueError("GitHub cancels a job that has been queued for a day", fix)
        return seconds

    @field_validator("service_resources")
    @classmethod
    def _cpu_and_memory(cls, size: Resources) -> Resources:
        if others := sorted(size.keys() - {"cpu", "memory"}):
            fix = "Set only cpu and memory. 'job_pod' can give one service more, by its name."
            raise BadValueError(f"every container of the namespace would get {others[0]}", fix)
        if not all(size.values()):
            raise BadValueError("a service cannot run on 0", "Leave it out for no limit.")
        return size

    @property
    def service_limits(self) -> Resources:
        return self.service_resources if self.has_job_pod else {}

    @property
    def service_requests(self) -> Resources:
        return {**SMALLEST_REQUEST, **self.service_limits}

    @property
    def follows_releases(self) -> bool:
        """Whether the service moves the pool to each new release of GitHub's runner image."""
        return "image" not in self.model_fields_set and self.image_policy is None

    @property
    def has_job_pod(self) -> bool:
        return self.container_mode.startswith("kubernetes")

    @property
    def docker_limits(self) -> Resources:
        """A job's containers are the daemon's children, so it may use as much as the job may."""
        return {
            name: amount if "/" in name else max(amount, self.resources[name])
            for name, amount in self.dind.resources.items()
            if "/" in name or name in self.resources
        }

    @property
    def usual_pod_security(self) -> str:
        # Not `restricted`: workflows expect sudo, as on GitHub's own runners.
        return "privileged" if self.container_mode == "dind" else "baseline"

    @property
    def pod_security_level(self) -> str:
        return self.pod_security or self.usual_pod_security

    def min_idle_at(self, moment: datetime) -> int:
        if not self.min_idle_schedule:
            return self.min_idle
        return next((w.min_idle for w in self.min_idle_schedule if w.covers(moment)), self.min_idle)
