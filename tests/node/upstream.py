"""Programs that are built by hand and given by path. Without them, stand-ins serve."""

import os
import shutil
from pathlib import Path

from tests.node import images
from tests.node.cluster import NODE_NAME
from tests.support import arc, helm
from tests.support.programs import program, wait_for

ARC_CONTROLLER = os.environ.get(arc.CONTROLLER)
HOOKS = {
    "kubernetes": os.environ.get("AUTOSCALER_TEST_HOOKS"),
    "kubernetes-novolume": os.environ.get("AUTOSCALER_TEST_HOOKS_NOVOLUME"),
}
ENFORCER = os.environ.get("AUTOSCALER_TEST_POLICY_ENFORCER")

ARC_PODS = "app.kubernetes.io/part-of=gha-rs-controller"
_ARC_REPOSITORY = "localhost/arc"
_HOOK_FOLDERS = {"kubernetes": "k8s", "kubernetes-novolume": "k8s-novolume"}


def summary():
    given = {"ARC's controller": ARC_CONTROLLER}
    given |= {f"hooks for {mode}": path for mode, path in HOOKS.items()}
    lines = [f"{name}: {path or 'a stand-in'}" for name, path in given.items()]
    return [*lines, f"network policy enforcer: {ENFORCER or 'none'}"]


def hook_files():
    """What the real hooks add to the runner's image."""
    files = {f"home/runner/{_HOOK_FOLDERS[m]}/index.js": path for m, path in HOOKS.items() if path}
    return files and files | images.program_files({"usr/bin/node": program("node")})


def prepare_arc(cluster):
    if not ARC_CONTROLLER:
        cluster.install_crds()
        return
    cluster.load_image(images.image(f"{_ARC_REPOSITORY}:1", {"manager": ARC_CONTROLLER}))
    cluster.kubectl("apply", "--server-side", "-f", _controller_chart() / "crds")
    wait_for(cluster.crds_are_established)


def install_arc(cluster, values_file):
    """Runs the controller as a pod, from its own chart with the rendered values."""
    flags = [f"--values={values_file}", f"--set=image.repository={_ARC_REPOSITORY},image.tag=1"]
    release = "arc", _controller_chart(), "--namespace=arc-systems"
    done = helm.helm(values_file.parent, "template", *release, *flags)
    assert done.returncode == 0, done.stderr
    cluster.kubectl("apply", "--server-side", "-f", "-", stdin=done.stdout)
    cluster.kubectl("rollout", "status", "deployment", "--namespace=arc-systems")


def start_enforcer(cluster):
    shutil.copy(ENFORCER, cluster.folder / "bin/enforcer")
    (cluster.folder / "bin/enforcer").chmod(0o755)
    cluster.start_on_node("enforcer", cluster.kubeconfig, NODE_NAME)


def _controller_chart():
    return Path(os.environ["AUTOSCALER_TEST_ARC_CHART"]).with_name(
        "gha-runner-scale-set-controller"
    )
