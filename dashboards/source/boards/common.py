"""Panels and queries that more than one dashboard shows."""

from grafana_foundation_sdk.models.dashboard import Panel

from autoscaler.telemetry import catalogue as m
from dashboards.source import promql as q
from dashboards.source import styles
from dashboards.source.links import Anchor, Board, Link, to
from dashboards.source.panels import figure, graph
from dashboards.source.styles import Unit
from dashboards.source.tables import Labels, Values, table

BUSY = 'state="busy"'
STARTING = 'state=~"placed|starting"'
LOST = 'result="infrastructure"'

_CEILING = "cluster, resource"
USED_OF_CEILING = (
    f"{q.highest(m.CLUSTER_USED, by=_CEILING)} / ({q.highest(m.CLUSTER_CAPACITY, by=_CEILING)} > 0)"
)
QUOTA_LEFT = f"{q.once(m.QUOTA_LEFT)} / {q.once(m.QUOTA)}"


def percentiles(metric: m.Metric) -> dict[str, str]:
    return {"median": q.quantile(0.5, metric), "95th percentile": q.quantile(0.95, metric)}


def leader(link: Link | None = None) -> Panel:
    return figure(
        "Leader",
        "Whether a replica holds the lease. Without one, no runner is placed, and the figures "
        "about the fleet stop.",
        # Not a sum: through a collector, a dead leader's last 1 lingers beside its successor's.
        q.highest(m.LEADER),
        styles.YES_IS_GOOD,
        link,
    )


def pools_offline(link: Link | None = None) -> Panel:
    return figure(
        "Pools offline",
        "Pools that are not listening to GitHub, or that no cluster can run.",
        q.how_many(q.once(m.POOL_AVAILABLE), "== 0"),
        styles.FAULTS,
        link,
    )


def longest_wait(link: Link) -> Panel:
    return figure(
        "Longest wait",
        "How long the oldest queued job has waited for a runner.",
        q.highest(m.OLDEST_WAIT),
        styles.WAIT,
        link,
    )


def clusters_unreachable(link: Link) -> Panel:
    return figure(
        "Clusters unreachable",
        "Clusters that are out of the leader's sight. An observer contacts none, and counts none.",
        q.total(m.CLUSTER_STATE, 'state="unreachable"'),
        styles.FAULTS,
        link,
    )


def jobs_lost(board: Board) -> Panel:
    return figure(
        "Jobs lost",
        "Jobs that the infrastructure failed in the time range.",
        q.stored_in_range(m.JOBS_ENDED, LOST),
        styles.WARNINGS,
        to(board, "Traces of failed jobs", Anchor.FAILED_JOBS),
    )


def quota_left(link: Link | None = None) -> Panel:
    return figure(
        "GitHub quota left",
        "The smallest part of this hour's REST requests that any organisation has left.",
        f"min({QUOTA_LEFT})",
        styles.QUOTA_LEFT,
        link,
    )


def pools() -> Panel:
    return table(
        "Pools",
        "Offline pools first, then the longest wait. Held back is why a pool gets no more runners "
        "for now. Only the runner columns follow Cloud and Cluster.",
        ("pool",),
        Values("Available", q.once(m.POOL_AVAILABLE), styles.YES_IS_GOOD),
        Values("Longest wait", q.once(m.OLDEST_WAIT), styles.WAIT),
        Labels({"reason": "Held back"}, f"{q.once(m.POOL_WAITING)} == 1"),
        Values("Queued", q.once(m.JOBS_QUEUED), styles.COUNT),
        Values("Starting", q.total(m.RUNNERS, STARTING, by="pool"), styles.COUNT),
        Values("Busy", q.total(m.RUNNERS, BUSY, by="pool"), styles.COUNT),
        Values("Capacity", q.once(m.POOL_CAPACITY), styles.COUNT),
        Values("Listening", q.once(m.POOL_LISTENING), styles.YES_IS_GOOD),
        Values("Runner expires in", q.once(m.POOL_RUNNER_TIME_LEFT), styles.SECONDS),
        Values("Obsolete", q.once(m.POOL_OBSOLETE), styles.YES_IS_BAD),
        Values("On an old template", q.once(m.POOL_DRIFT), styles.COUNT),
        worst_first=("Available", "-Longest wait"),
    )


def clusters() -> Panel:
    return table(
        "Clusters",
        "Unreachable clusters first, then those that lost the most jobs in the time range. "
        "Fullest is the most used of a cluster's declared ceilings.",
        ("cluster",),
        Values("Reachable", q.once(m.CLUSTER_REACHABLE), styles.YES_IS_GOOD),
        Values("Cordoned", q.highest(m.CLUSTER_CORDONED, by="cluster"), styles.YES_IS_NOTABLE),
        Values("Jobs lost", q.stored_in_range(m.JOBS_ENDED, LOST, by="cluster"), styles.WARNINGS),
        Values("Fullest", q.aggregate("max", USED_OF_CEILING, "cluster"), styles.FULLNESS),
        Values("Starting", q.total(m.RUNNERS, STARTING, by="cluster"), styles.COUNT),
        Values("Busy", q.total(m.RUNNERS, BUSY, by="cluster"), styles.COUNT),
        Values(
            "Start-up p95",
            q.quantile(0.95, m.RUNNER_STARTUP, by="cluster", over="$__range"),
            styles.WAIT,
        ),
        Labels(
            {"cloud_provider": "Cloud", "account": "Account", "owner": "Owner"},
            q.highest(m.CLUSTER_INFO, by="cluster, cloud_provider, account, owner"),
        ),
        worst_first=("Reachable", "-Jobs lost", "-Fullest"),
    )


def offers() -> Panel:
    pair = "pool, cluster"

    def weight(factor: str) -> Values:
        expression = q.highest(m.OFFER_WEIGHT, f'factor="{factor}"', by=pair)
        return Values(f"{factor.capitalize()} weight", expression, styles.NUMBER)

    return table(
        "Where the next runners go",
        "Each cluster's share of a pool's next runners, and the three weights behind it. "
        "Clusters that are passed over come first, with the reason.",
        ("pool", "cluster"),
        Labels(
            {"reason": "Passed over"},
            f"{q.highest(m.OFFER_PASSED_OVER, by=f'{pair}, reason')} == 1",
        ),
        Values("Share", q.highest(m.OFFER_SHARE, by=pair), styles.FRACTION),
        *map(weight, ("operator", "credit", "capacity")),
        Values("Starting", q.total(m.RUNNERS, STARTING, by=pair), styles.COUNT),
        Values("Busy", q.total(m.RUNNERS, BUSY, by=pair), styles.COUNT),
        worst_first=("Share",),
    )


def runners_by_state() -> Panel:
    return graph(
        "Runners by state",
        "A growing band of `placed` or `starting` means that pods are not coming up.",
        {"{{state}}": q.total(m.RUNNERS, by="state")},
        Unit.COUNT,
        stacked=True,
    )


def job_results(board: Board) -> Panel:
    return graph(
        "Jobs ended",
        "By result. `infrastructure` is the fleet's fault, and `failure` the job's own.",
        {"{{result}}": q.stored_per_minute(m.JOBS_ENDED, by="result")},
        Unit.PER_MINUTE,
        stacked=True,
        link=to(board, "Traces of failed jobs", Anchor.FAILED_JOBS),
    )


def queue_wait() -> Panel:
    return graph(
        "Wait for a runner",
        "From a job's creation until a runner took it, on any cluster. Counted at its start.",
        percentiles(m.JOB_WAIT),
        Unit.SECONDS,
        link=to(Board.POOL, "Traces of slow starts", Anchor.SLOW_STARTS),
    )


def busy_runners(by: str) -> Panel:
    return graph(
        f"Busy runners by {by}",
        f"The {q.MOST_LINES} busiest {by}s.",
        {f"{{{{{by}}}}}": q.top(q.total(m.RUNNERS, BUSY, by=by))},
        Unit.COUNT,
    )


def startup(by: str) -> Panel:
    return graph(
        f"Runner start-up by {by}",
        "The 95th percentile from placement until the pod ran, with any wait for a node or an "
        f"image, for the {q.MOST_LINES} slowest {by}s.",
        {f"{{{{{by}}}}}": q.top(q.quantile(0.95, m.RUNNER_STARTUP, by=by))},
        Unit.SECONDS,
    )


def runner_turnover() -> Panel:
    return graph(
        "Runners placed and withdrawn",
        "All that were placed, and by reason those that were withdrawn or failed before a job.",
        {
            "placed": q.per_minute(m.RUNNERS_PLACED),
            "left: {{reason}}": q.per_minute(m.RUNNERS_RETIRED, by="reason"),
        },
        Unit.PER_MINUTE,
    )
