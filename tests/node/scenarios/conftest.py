import os
from pathlib import Path

import pytest

from tests.node import images, upstream
from tests.node.cluster import NodeCluster
from tests.node.host import FOLDER_VARIABLE
from tests.node.installation import Installation
from tests.support.programs import wait_for


def pytest_report_header():
    return upstream.summary()


@pytest.fixture(scope="session")
def cluster():
    if FOLDER_VARIABLE not in os.environ:
        pytest.fail("These tests need the test node. Run them with 'python -m tests.node'.")
    cluster = NodeCluster(Path(os.environ[FOLDER_VARIABLE]))
    try:
        cluster.finish_starting()
    except AssertionError:
        for log in sorted(cluster.folder.glob("*.log")):
            print(f"The end of {log.name}:\n{log.read_text()[-2000:]}")
        raise
    for image in (images.runner_image(upstream.hook_files()), *images.workflow_images()):
        cluster.load_image(image)
    upstream.prepare_arc(cluster)
    if upstream.ENFORCER:
        upstream.start_enforcer(cluster)
    return cluster


@pytest.fixture
def installed(cluster, github, valkey, tmp_path):
    """`async with installed(pool, cluster) as site`: the product, ready for jobs."""
    wait_for(cluster.takes_pods)
    return Installation(cluster, github, valkey, tmp_path).running
