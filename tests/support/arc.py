"""ARC's own, unmodified programs, whose paths the AUTOSCALER_TEST_ARC_* variables give."""

import json
import os
from contextlib import contextmanager

import pytest

from autoscaler.manifests.manifest import manifest
from tests.support.control_plane import ARC_KINDS, write_kubeconfig
from tests.support.programs import program, spawn

CONTROLLER, LISTENER = "AUTOSCALER_TEST_ARC_CONTROLLER", "AUTOSCALER_TEST_ARC_LISTENER"

_RBAC = "rbac.authorization.k8s.io"
_ACCOUNT = "arc-gha-rs-controller"


@contextmanager
def controller(plane, folder, *flags):
    """Yields its log. It listens on no port."""
    command = [_path(CONTROLLER), "--auto-scaling-runner-set-only", "--log-level=info"]
    command += ["--metrics-addr=0", "--listener-metrics-addr=0", "--port=0", *flags]
    user, log = _install_what_the_chart_grants(plane), folder / f"arc-{plane.port}.log"
    env = {
        "KUBECONFIG": write_kubeconfig(log.with_suffix(".kubeconfig"), {"arc": (plane, user)}),
        "CONTROLLER_MANAGER_POD_NAMESPACE": "arc-systems",
        "CONTROLLER_MANAGER_CONTAINER_IMAGE": "unused",
    }
    with _running(command, log, env):
        yield log


@contextmanager
def listener(plane, folder, github, namespace, scale_set, max_runners):
    """Yields its process. It scales the EphemeralRunnerSet that has the scale set's name."""
    config = {
        "configure_url": github.url,
        "github_app_id": github.tokens.app.app_id,
        "github_app_installation_id": 77,
        "github_app_private_key": github.tokens.app.private_key,
        "ephemeral_runner_set_namespace": namespace,
        "ephemeral_runner_set_name": scale_set.name,
        "runner_scale_set_id": scale_set.id,
        "max_runners": max_runners,
        "log_level": "info",
        "log_format": "text",
    }
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "token").write_text(plane.http.headers["Authorization"].split()[1])
    # It reads only in-cluster configuration, so it gets a /var/run of its own.
    account = "/var/run/secrets/kubernetes.io/serviceaccount"
    script = f'mount -t tmpfs none /var/run && mkdir -p {account} && cp "$1" {account}/token'
    script += f' && cp "$2" {account}/ca.crt && exec "$3"'
    arguments = [folder / "token", plane.ca, _path(LISTENER)]
    command = [program("unshare"), "--mount", "--map-root-user", "sh", "-c", script, "sh"]
    env = {
        "LISTENER_CONFIG_PATH": str(folder / "config.json"),
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": str(plane.port),
    }
    with _running(command + arguments, folder / "listener.log", env) as process:
        yield process


def _path(variable):
    return os.environ.get(variable) or pytest.skip(f"{variable} is not set")


@contextmanager
def _running(command, log, env):
    process = spawn(command, log, env={"PATH": os.environ["PATH"], **env})
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        print(log.read_text()[-4000:])


def _install_what_the_chart_grants(plane):
    """ARC's own kinds, and listing of what it caches. No creating pods, and no Secrets."""
    kinds = [f"{k.lower()}s{part}" for k in ARC_KINDS for part in ("", "/status", "/finalizers")]
    rules = [
        {"apiGroups": ["actions.github.com"], "resources": kinds, "verbs": ["*"]},
        {"apiGroups": [""], "resources": ["pods", "serviceaccounts"], "verbs": ["list", "watch"]},
        {"apiGroups": [_RBAC], "resources": ["roles", "rolebindings"], "verbs": ["list", "watch"]},
    ]
    binding = {
        "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": "arc"},
        "subjects": [{"kind": "ServiceAccount", "name": _ACCOUNT, "namespace": "arc-systems"}],
    }
    plane.apply(
        [
            manifest("v1", "ServiceAccount", _ACCOUNT, "arc-systems"),
            manifest(f"{_RBAC}/v1", "ClusterRole", "arc") | {"rules": rules},
            manifest(f"{_RBAC}/v1", "ClusterRoleBinding", "arc") | binding,
        ]
    )
    return {"token": plane.token_of("arc-systems", _ACCOUNT)}
