"""Per-runner variables and nodes to avoid are added to a template."""

import json

from autoscaler.arc.objects import read_template
from autoscaler.arc.stamping import stamped
from autoscaler.manifests.templates import Templates
from autoscaler.model.objects import JOB_POD_KEY
from tests.support.fleets import make_fleet


def test_the_runner_and_its_jobs_pod_get_the_variables_and_keep_off_the_same_nodes():
    own = [
        {"name": "FLEET_REGION", "value": "stale"},
        {"name": "CACHE", "value": "$(FLEET_REGION)"},
    ]
    pool = {"container_mode": "kubernetes-novolume", "reserve": True}
    pool["runner_pod"] = {"spec": {"containers": [{"name": "runner", "env": own}]}}
    original = read_template(Templates(make_fleet(None, {"cpu": pool}), "a", "cpu").pod_template())
    before = json.dumps(original.pod)

    template = stamped(original, ["bad"], {"FLEET_REGION": "$(HOME)"})

    job_pod = json.loads(template.pod["metadata"]["annotations"][JOB_POD_KEY])
    for pod in (template.pod, job_pod):
        first, *others = pod["spec"]["containers"][0]["env"]
        assert first == {"name": "FLEET_REGION", "value": "$$(HOME)"}
        assert own[0] not in others
    assert own[1] in template.pod["spec"]["containers"][0]["env"]
    for spec in (template.pod["spec"], job_pod["spec"], template.placeholder):
        assert '"NotIn", "values": ["bad"]' in json.dumps(spec["affinity"])
    assert json.dumps(original.pod) == before
