"""Endpoints for maintenance windows, and for the train that takes each cluster through a hook."""

from pydantic import BaseModel, ConfigDict, Field

from autoscaler.api.endpoint import Endpoint, NoFields, Number, Reply, Request, Timestamp
from autoscaler.fleet.values import Moment, Seconds
from autoscaler.model.maintenance import Step


class Horizon(Request):
    """How many days to look ahead."""

    days: int = Field(35, ge=1, le=366)


class NewWindow(Request):
    """A window to add. `duration` is such as `4h`, or seconds. Without `starts`, it begins now."""

    cluster: str = Field(max_length=200)
    node: str | None = None
    starts: Moment | None = None
    duration: Seconds
    reason: str = Field("", max_length=500)


class WindowId(Request):
    """The window to remove."""

    id: str = Field(max_length=100)


class FinishedStep(BaseModel):
    """A hook or a qualification that `maintenance run` has finished, and why it failed if so."""

    model_config = ConfigDict(defer_build=True)

    cluster: str
    step: Step
    failure: str | None = Field(None, max_length=1000)


class Heartbeat(Request):
    """A report from the `maintenance run` process that `conductor` names.

    `depart` starts a train that is due, and with `now` also one that is not. `leaving` gives up the
    lease.
    """

    conductor: str = Field(min_length=1, max_length=100)
    depart: bool = False
    now: bool = False
    done: FinishedStep | None = None
    leaving: bool = False


class Resumption(Request):
    """Whether to skip the cluster at which the train halted, or to repeat the step that failed."""

    skip: bool = False


class WindowReport(Reply):
    """A maintenance window. A null `node` is the whole cluster, and a null `ends` is open-ended."""

    id: str | None
    source: str
    cluster: str
    node: str | None
    starts: Timestamp
    ends: Timestamp | None
    reason: str


class PlannedWindow(WindowReport):
    """A window in the timetable. `pauses` lists the pools that it leaves with no open cluster."""

    placement_stops: Timestamp
    pauses: list[str]


class TrainReport(Reply):
    """The progress of a train. It is `attended` while a `maintenance run` holds its lease."""

    departed_at: Timestamp
    step: str
    since: Timestamp
    cluster: str | None
    ahead: list[str]
    visited: list[str]
    skipped: dict[str, str]
    waiting_for: str | None
    halted: str | None
    attended: bool


class TrainStop(Reply):
    """A cluster that the next train will visit, and the latest time at which it gets there."""

    cluster: str
    by: Timestamp
    drain_seconds: int


class NextTrain(Reply):
    """When the next train is due, which clusters it will visit, and why it will skip others."""

    departs: Timestamp
    stops: list[TrainStop]
    skipped: dict[str, str]


class Timetable(Reply):
    """The windows from every source, the latest train and the next one."""

    windows: list[PlannedWindow]
    train: TrainReport | None
    next_train: NextTrain | None


class TrainState(Reply):
    """The latest train after a change, or null if there has been none."""

    train: TrainReport | None


class HeartbeatReply(TrainState):
    """The latest train, and the times in seconds that `maintenance run` must keep to."""

    hook_timeout: Number
    lease: Number
    poll: Number


GET_TIMETABLE = Endpoint(
    "GET",
    "/api/v1/maintenance",
    request=Horizon,
    reply=Timetable,
    summary="Show the windows and the train, as `maintenance plan` does.",
)
ADD_WINDOW = Endpoint(
    "POST",
    "/api/v1/maintenance/add",
    request=NewWindow,
    reply=WindowReport,
    summary="Add a maintenance window.",
)
REMOVE_WINDOW = Endpoint(
    "POST",
    "/api/v1/maintenance/remove",
    request=WindowId,
    reply=WindowReport,
    summary="Remove a window that was added, or end it early.",
)
DRIVE_TRAIN = Endpoint(
    "POST",
    "/api/v1/maintenance/drive",
    request=Heartbeat,
    reply=HeartbeatReply,
    summary="Advance the train and renew its lease. Only `maintenance run` should call this.",
)
RESUME_TRAIN = Endpoint(
    "POST",
    "/api/v1/maintenance/resume",
    request=Resumption,
    reply=TrainState,
    summary="Clear the halt of a train.",
)
CANCEL_TRAIN = Endpoint(
    "POST",
    "/api/v1/maintenance/cancel",
    request=NoFields,
    reply=TrainState,
    summary="End the train, and put back the cluster that it holds.",
)
ENDPOINTS = (GET_TIMETABLE, ADD_WINDOW, REMOVE_WINDOW, DRIVE_TRAIN, RESUME_TRAIN, CANCEL_TRAIN)
