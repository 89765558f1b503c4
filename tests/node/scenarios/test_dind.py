"""The `dind` mode, with Debian's Docker daemon in place of the `docker:dind` image."""

import shutil

import pytest

from tests.node import images

DAEMON_IMAGE, CLIENT_IMAGE = "localhost/dind:1", "localhost/runner-with-docker:1"
DAEMON_PROGRAMS = "docker dockerd docker-proxy containerd containerd-shim-runc-v2 runc iptables"


@pytest.fixture
def pool(cluster):
    env = cluster.environment()

    def files(names):
        found = {f"usr/bin/{name}": shutil.which(name, path=env["PATH"]) for name in names.split()}
        return images.program_files(found, env)

    daemon = images.shell_files() | files(DAEMON_PROGRAMS)
    daemon |= {
        f"usr/lib/xtables/{path.name}": path
        for path in cluster.folder.glob("debian/usr/lib/*/xtables/*.so")
    }
    settings = ["PATH=/usr/bin:/bin", "XTABLES_LIBDIR=/usr/lib/xtables"]
    cluster.load_image(images.image(DAEMON_IMAGE, daemon, Env=settings))
    job_image = {"job.tar": images.image(images.JOB_IMAGE, images.shell_files())}
    cluster.load_image(images.runner_image(files("docker") | job_image, CLIENT_IMAGE))
    resources = {"cpu": "750m", "memory": "512Mi"}
    return {
        "container_mode": "dind",
        "image": CLIENT_IMAGE,
        "resources": resources,
        "dind": {"image": DAEMON_IMAGE},
    }


async def test_a_job_runs_a_container_that_shares_its_work_folder(installed, pool):
    async with installed(pool) as site:
        job = await site.start_job()
        step = await job.connection.run(f"""
            docker load --input /job.tar
            docker run --rm --pull never --volume /home/runner/_work:/__w {images.JOB_IMAGE} \\
                /bin/sh -c 'echo built >/__w/result'
            cat _work/result
        """)
        job.finish(step.code == 0)
        told = await site.outcome(job)

    assert step.output.endswith("built\n")
    assert (told["result"], told["reason"], told["fix"]) == ("success", "ran", None)
