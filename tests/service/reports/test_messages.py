from dataclasses import replace

import pytest

from autoscaler.kube.quotas import read_quota
from autoscaler.scheduling import decide
from autoscaler.scheduling.reasons import Reason
from autoscaler.service.reports.messages import describe_refusal
from tests.support.fleets import make_fleet
from tests.support.snapshots import healthy_views, make_snapshot


@pytest.mark.parametrize(
    ("hard", "short", "fix"),
    [
        ({"requests.memory": "20Gi"}, "5632Mi memory", "Wait"),
        ({"limits.memory": "20Gi"}, "12Gi limits.memory", "Wait"),
        ({"memory": "1Gi", "limits.memory": "15Gi"}, "7680Mi memory, 1Gi limits.memory", "It has"),
        ({"limits.memory": "4Gi"}, "12Gi limits.memory", "It has no room for even one runner"),
    ],
)
def test_a_quota_is_named_as_its_owner_wrote_it(hard, short, fix):
    fleet = make_fleet(pools={"p": {"container_mode": "dind", "resources": {"memory": "8Gi"}}})
    quotas = dict.fromkeys(fleet.namespaces("a"), read_quota({"spec": {"hard": hard}}))
    view = replace(healthy_views(fleet)["a"], quotas=quotas)
    plan = decide(make_snapshot(fleet, {"p": 5}, views={"a": view}))

    matter, advice = describe_refusal(plan, "a", "p", Reason.QUOTA)

    assert matter.endswith(f"is short of {short}")
    assert advice.startswith(fix)
