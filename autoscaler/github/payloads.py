"""Models of GitHub's workflow job payloads, with only the fields that the service reads."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from autoscaler.model.jobs import Job, JobState

_STATES = {state.value: state for state in JobState}
_MAX_TEXT = 1024


def parse_time(value: object) -> float | None:
    """Parses a timestamp. Returns None for GitHub's placeholders: no value, or the year 1."""
    if value is None:
        return None
    try:
        moment = datetime.fromisoformat(str(value))
    except ValueError:
        return None
    return moment.timestamp() if moment.year > 2000 else None


def _storable(value: object) -> str:
    text = "" if value is None else str(value)[:_MAX_TEXT]
    return text.encode(errors="replace").decode()


Time = Annotated[float | None, BeforeValidator(parse_time)]
Text = Annotated[  # the first form spares ordinary text a call into Python
    Annotated[str, Field(strict=True, max_length=_MAX_TEXT)]
    | Annotated[str, BeforeValidator(_storable)],
    Field(union_mode="left_to_right"),
]


class WorkflowJob(BaseModel):
    """A workflow job, as webhooks and the REST API describe it."""

    id: int = Field(gt=0, lt=2**63, strict=True)
    labels: Annotated[tuple[Text, ...], AfterValidator(lambda labels: labels[:100])]
    status: Text = ""
    run_id: int | None = None
    run_attempt: int | None = None
    name: Text = ""
    workflow_name: Text = ""
    head_branch: Text = ""
    head_sha: Text = ""
    html_url: Text = ""
    runner_name: Text = ""
    conclusion: Text = ""
    created_at: Time = None
    started_at: Time = None
    completed_at: Time = None

    def as_job(self, state: JobState, repository: str, now: float, *, gated: bool = False) -> Job:
        # GitHub fills in `started_at` while the job is still queued.
        started = state in (JobState.IN_PROGRESS, JobState.COMPLETED)
        return Job(
            id=self.id,
            state=state,
            labels=self.labels,
            heard_at=now,
            repository=repository,
            run_id=self.run_id or 0,
            name=self.name,
            url=self.html_url or None,
            gated=gated,
            runner_name=self.runner_name if started and self.runner_name else None,
            conclusion=self.conclusion or None,
            created_at=self.created_at,
            started_at=self.started_at if started else None,
            completed_at=self.completed_at,
            workflow=self.workflow_name,
            head_branch=self.head_branch,
            head_sha=self.head_sha,
            attempt=self.run_attempt or 1,
        )


class StepReport(BaseModel):
    """One step of a workflow job, as GitHub reports it."""

    name: Text = ""
    conclusion: Text = ""
    started_at: Time = None
    completed_at: Time = None


class JobWithSteps(BaseModel):
    """The steps of a workflow job, which are parsed separately because only traces need them."""

    steps: list[StepReport]


class DeliveryWithSteps(BaseModel):
    """A `workflow_job` webhook's payload, reduced to the job's steps."""

    workflow_job: JobWithSteps


class RepositoryPayload(BaseModel):
    """The repository that a webhook's payload names."""

    full_name: Text = ""


class WebhookPayload(BaseModel):
    """The payload of a `workflow_job` webhook."""

    action: str
    workflow_job: WorkflowJob
    repository: RepositoryPayload | None = None
    deployment: Any = None


def state_named(name: str) -> JobState | None:
    return _STATES.get(name)
