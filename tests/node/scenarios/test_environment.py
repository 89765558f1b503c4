"""What a cluster's settings add to a real container."""

from tests.node.installation import SMALL
from tests.support.control_plane import API_SERVICE_ADDRESS
from tests.support.fleets import GPU
from tests.support.valkey import certificate

# Stands in for GKE's device plugin, which mounts the driver and sets no variable.
_SCRIPT = {"path": "nvidia-smi", "mode": 0o555}
_SCRIPT["fieldRef"] = {"fieldPath": "metadata.annotations['driver']"}
_MOUNT = {"name": "driver", "mountPath": "/usr/local/nvidia/bin"}
DRIVER = {
    "metadata": {"annotations": {"driver": '#!/bin/sh\necho "$1 $LD_LIBRARY_PATH"\n'}},
    "spec": {
        "volumes": [{"name": "driver", "downwardAPI": {"items": [_SCRIPT]}}],
        "containers": [{"name": "runner", "volumeMounts": [_MOUNT]}],
    },
}


async def test_a_job_gets_the_ca_the_proxy_and_gkes_driver(installed, cluster, tmp_path):
    pem, seen = certificate(tmp_path / "ca")[0].read_text(), []
    (node,) = cluster.call("GET", "/api/v1/nodes")["items"]
    gpus = {"status": {"capacity": {GPU: "1"}, "allocatable": {GPU: "1"}}}
    cluster.call("PATCH", f"/api/v1/nodes/{node['metadata']['name']}/status", gpus)

    async def workflow(runner):
        scripts = 'cat "$NODE_EXTRA_CA_CERTS"', 'echo "$no_proxy"', "/usr/local/bin/nvidia-smi -L"
        seen.extend([(await runner.run(script)).output for script in scripts])
        return True

    pool = {"resources": SMALL | {GPU: 1}, "runner_pod": DRIVER}
    network = {"ca_certificates": pem, "proxy": {"url": "http://proxy.invalid"}}
    async with installed(pool, {"provider": "gcp", "network": network}) as site:
        await site.outcome(site.queue(workflow))

    trusted, direct, driver = seen
    assert trusted == pem
    assert API_SERVICE_ADDRESS in direct.strip().split(",")
    assert driver.startswith("-L /usr/local/nvidia/lib64:")
