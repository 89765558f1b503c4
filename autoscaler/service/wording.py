"""Reason codes in words: what is the matter, and what would help."""

from datetime import UTC, datetime

from autoscaler.fleet.quantities import describe
from autoscaler.model.runners import Runner, RunnerState
from autoscaler.scheduling import Plan
from autoscaler.scheduling.reasons import Reason, Wait


def timestamp(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds, UTC).isoformat("T", "milliseconds")[:-6] + "Z"


def describe_refusal(plan: Plan, cluster: str, pool: str, reason: Reason) -> tuple[str, str | None]:
    board, snapshot = plan.board, plan.board.snapshot
    spec, view = snapshot.fleet.clusters[cluster], snapshot.view(cluster)
    terms = snapshot.fleet.terms[pool][cluster]
    apply = f"Apply the output of 'autoscaler render FLEET --cluster {cluster}'."
    match reason:
        case Reason.CORDONED | Reason.DRAINING:
            cordon = snapshot.cordon(cluster, pool)
            assert cordon
            flag = f" --pool {pool}" if cordon.pool else ""
            why = f": {cordon.reason}" if cordon.reason else ""
            return f"{reason}{why}", f"Run 'autoscaler cluster uncordon {cluster}{flag}'."
        case Reason.ZERO_WEIGHT:
            return "its weight is 0", f"Raise clusters.{cluster}.weight."
        case Reason.TOO_SMALL:
            return "one runner is more than its capacity", f"Raise clusters.{cluster}.capacity."
        case Reason.NO_CREDIT:
            fix = f"Add a grant or a cash_limit_per_month to accounts.{spec.account}."
            return f"account {spec.account} has no credit today, and may not spend cash", fix
        case Reason.CASH_LIMIT:
            fix = f"Add a grant, or raise accounts.{spec.account}.cash_limit_per_month."
            return f"account {spec.account} has reached its cash limit for the month", fix
        case Reason.UNREACHABLE:
            return f"unreachable: {view.problem}", "Run 'autoscaler doctor FLEET'."
        case Reason.NO_TEMPLATE:
            flaw = view.templates.get(
                (terms.namespace, pool), view.closed.get(terms.namespace, "it is missing")
            )
            return f"the pool's template is unusable: {flaw}", apply
        case Reason.NO_GATEWAY_TOKEN:
            return (
                f"its gateway token is not written: {view.gateway_problems[terms.namespace]}",
                apply,
            )
        case Reason.BACKING_OFF:
            backoff = snapshot.backoffs[cluster, pool]
            matter = f"resting for {backoff.until - snapshot.now:.0f} s more after {backoff.cause}"
            if backoff.cause.startswith("outdated"):
                return matter, f"GitHub refuses this runner version. Update pools.{pool}.image."
            return matter, f"Look at the pods in its namespace {terms.namespace}."
        case Reason.MAX_RUNNERS:
            fix = f"Raise clusters.{cluster}.pools.{pool}.max_runners."
            return f"at its limit of {spec.pools[pool].max_runners} runners", fix
        case Reason.MAX_STARTING:
            fix = f"Wait, or raise clusters.{cluster}.pools.{pool}.max_starting."
            return f"{terms.offer.max_starting} runners are starting there already", fix
        case Reason.FULL:
            lacking = board.lacking(cluster, pool)
            short = ", ".join(describe(name, amount) for name, amount in lacking.items())
            node_pool = next(iter(lacking)).partition("@")[2]
            where = f"{cluster}.node_pools.{node_pool}" if node_pool else cluster
            return f"full: short of {short}", f"Wait, or raise clusters.{where}.capacity."
        case Reason.HELD:
            others = ", ".join(h.pool for h in board.holds if h.cluster == cluster)
            return (
                f"its free room is being saved for {others}",
                f"Wait, or raise {pool}'s priority.",
            )
        case Reason.COSTS_CASH:
            return "it would cost cash, so it takes only what the others cannot", None


def describe_wait(plan: Plan, pool: str, wait: Wait) -> tuple[str, str | None]:
    snapshot = plan.board.snapshot
    match wait:
        case Wait.NO_SCALE_SET:
            matter = f"the pool has no scale set yet: {snapshot.scale_set(pool).problem}"
            return matter, "Run 'autoscaler doctor FLEET'."
        case Wait.POOL_MAX_RUNNERS:
            most = snapshot.fleet.pools[pool].max_runners
            return f"the pool is at its limit of {most} runners", f"Raise pools.{pool}.max_runners."
        case Wait.GITHUB_THROTTLED:
            fix = "If this recurs, lower github.registrations_per_5_minutes."
            return "GitHub has asked for a pause in registering runners", fix
        case Wait.REGISTRATION_LIMIT:
            limit = snapshot.fleet.target_of(pool).registrations_per_5_minutes
            return f"runners are paced to {limit} registrations in 5 minutes", None
        case Wait.NO_CLUSTER:
            return "no cluster can take another runner", None


def unregistered(plan: Plan, runner: Runner) -> str | None:
    """Why a runner may be stuck before it has a pod, where only ARC's log would tell."""
    snapshot = plan.board.snapshot
    waited = snapshot.now - runner.state_since
    stuck = runner.state is RunnerState.STARTING and runner.registered_at is None
    if not (stuck and snapshot.fleet.hub and waited >= snapshot.timings.silence):
        return None
    return (
        f"ARC on {runner.cluster} is not registering runners. See that its controller runs and, "
        f"in its log, that it reaches {snapshot.fleet.hub.url}"
    )
