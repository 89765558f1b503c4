"""One cause gives one message, from the first minute of an incident to the last.

Alertmanager's matchers are also PromQL's, so promtool can apply the inhibitions to `ALERTS`.
"""

import pytest

from autoscaler.observability.alerts import routing
from tests.observability.alerts import series as s
from tests.observability.alerts.promtool import ALERTS, replay, returns
from tests.observability.alerts.stories import down, during
from tests.observability.alerts.timelines import LEADER, total
from tests.support.fleets import make_fleet

START, END, LAST = 10, 45, 70
PAGES = [name for name, rule in ALERTS.items() if rule["labels"]["severity"] == "page"]
BACKLOG = {s.WAIT: lambda minute: 60 * (minute - START) if START <= minute < END + 2 else 0}
POOL_DOWN = BACKLOG | {s.AVAILABLE: down(START, END)}
CLUSTER_DOWN = POOL_DOWN | {
    s.REACHABLE: down(START, END),
    s.passed_over("unreachable"): during(START, END),
}
OTHER_POOL_STUCK = {
    'autoscaler_pool_available{pool="gpu"}': 1,
    'autoscaler_jobs_oldest_wait_seconds{pool="gpu"}': total(60),
}


def firing(*matchers):
    return "ALERTS{" + ",".join(['alertstate="firing"', *matchers]) + "}"


def unmuted():
    muted = (
        f"({firing(*rule['target_matchers'])} and on ({','.join(rule.get('equal', []))}) "
        f"{firing(*rule['source_matchers'])})"
        for rule in routing(make_fleet())["inhibit_rules"]
    )
    return " unless ".join([firing(), *muted])


@pytest.mark.parametrize(
    ("series", "sent"),
    [
        pytest.param(BACKLOG | {LEADER: down(START, END)}, ["NoLeader"], id="no leader"),
        pytest.param(
            BACKLOG | {s.PASS_AGE: BACKLOG[s.WAIT]}, ["SchedulingStalled"], id="a stalled leader"
        ),
        pytest.param(
            POOL_DOWN | {s.LISTENING: down(START, END)}, ["PoolOffline"], id="a lost session"
        ),
        pytest.param(CLUSTER_DOWN, ["ClusterStrandsPool"], id="a pool's only cluster"),
        pytest.param(
            CLUSTER_DOWN | OTHER_POOL_STUCK, ["ClusterStrandsPool", "JobsStuck"], id="two causes"
        ),
        pytest.param(
            POOL_DOWN | {s.SUCCEEDED: total(10), s.LOST: total(10)},
            ["PoolOffline", "BudgetFastBurn"],
            id="jobs are lost besides",
        ),
    ],
)
def test_each_cause_pages_once(series, sent, tmp_path):
    ever = f"group by (alertname) (count_over_time(({unmuted()})[{LAST}m:1m]))"
    pages = [f'{{alertname="Autoscaler{name}"}}' for name in sent]

    replay(tmp_path, PAGES, s.HEALTHY | series, range(LAST + 1), [returns(ever, LAST, *pages)])
