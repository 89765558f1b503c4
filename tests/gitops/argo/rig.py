"""Real Argo CD as three processes, the Git repository that it follows, and a chart repository."""

import base64
import json
import os
import subprocess
import tempfile
import threading
from contextlib import ExitStack, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from ruamel.yaml import YAML

from autoscaler.fleet.schema.arc import DEFAULT_ARC_VERSION
from autoscaler.manifests import to_yaml
from autoscaler.manifests.manifest import manifest
from autoscaler.sandbox.rig import free_port
from tests.gitops.argo.isolation import interfaces_that_are_up
from tests.support.control_plane import ARC_KINDS, _minimal_crd
from tests.support.helm import helm
from tests.support.programs import ROOT, SHARED, program, spawn, wait_for
from tests.support.valkey import Valkey, running

APPLICATIONS = "/apis/argoproj.io/v1alpha1/namespaces/argocd/applications"

_STAND_IN_ACCOUNT = """\
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ required "the values did not arrive" .Values.serviceAccount.name }}
"""


class Repository:
    def __init__(self, folder):
        self.folder, self.url = folder, f"file://{folder}"
        folder.mkdir()
        self._git("init", "--initial-branch=main")

    def commit(self):
        self._git("add", ".")
        self._git("-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-m", "Edit")
        return self._git("rev-parse", "HEAD")

    def _git(self, *arguments):
        env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        command = [program("git"), "-C", self.folder, *arguments]
        return subprocess.check_output(command, env=env, text=True).strip()


class ArgoCD:
    def __init__(self, hub, clusters, token):
        self.hub, self._clusters, self._token = hub, clusters, token

    @contextmanager
    def running(self, folder):
        assert interfaces_that_are_up() == ["lo"], "its controller listens on every address"
        self._install()
        with ExitStack() as stack:
            cache = stack.enter_context(running(Valkey(folder / "argo-cache")))
            # A socket's path must be short.
            home = stack.enter_context(tempfile.TemporaryDirectory())
            for name, flags in self._flags(cache.port).items():
                env = self._environment(home) | {"ARGOCD_BINARY_NAME": f"argocd-{name}"}
                command = [program("argocd"), *flags.split()]
                process = spawn(command, folder / f"{name}.log", env=env)
                stack.callback(process.wait)
                stack.callback(process.kill)
            yield self

    def applications(self):
        items = self.hub.call("GET", APPLICATIONS)["items"]
        return {item["metadata"]["name"]: item.get("status", {}) for item in items}

    def refresh(self, *names):
        """As a webhook from the Git host would."""
        asked = {"metadata": {"annotations": {"argocd.argoproj.io/refresh": "normal"}}}
        headers = {"Content-Type": "application/merge-patch+json"}
        for name in names or self.applications():
            answer = self.hub.http.patch(f"{APPLICATIONS}/{name}", json=asked, headers=headers)
            assert answer.status_code in (200, 404), answer.text

    def unsettled(self, revision):
        """Each Application that is not at rest and Synced to that commit, with what it says."""
        found = {}
        for name, status in self.applications().items():
            sync, operation = status.get("sync", {}), status.get("operationState", {})
            current = revision in (sync.get("revision"), *sync.get("revisions", ()))
            state = sync.get("status"), operation.get("phase"), status.get("conditions")
            if not current or state != ("Synced", "Succeeded", None):
                found[name] = (current, *state, operation.get("message"))
        return found

    def _install(self):
        install_crds(self.hub, "argocd")
        part_of = {"app.kubernetes.io/part-of": "argocd"}
        settings = YAML(typ="safe").load(ROOT / "argocd/bootstrap/settings.yaml")
        settings["metadata"]["namespace"] = "argocd"
        key = _secret("argocd-secret", part_of, {"server.secretkey": "test"})
        registrations = [self._registration(*pair) for pair in self._clusters.items()]
        self.hub.apply([manifest("v1", "Namespace", "argocd"), settings, key, *registrations])

    def _registration(self, name, plane):
        authority = {"caData": base64.b64encode(plane.ca.read_bytes()).decode()}
        config = json.dumps({"bearerToken": self._token, "tlsClientConfig": authority})
        data = {"name": name, "server": plane.url, "config": config}
        return _secret(f"cluster-{plane.port}", {"argocd.argoproj.io/secret-type": "cluster"}, data)

    def _flags(self, cache_port):
        here, port = "127.0.0.1", free_port()
        cache = f"--redis={here}:{cache_port}"
        client = f"--kubeconfig={self.hub.kubeconfig} --namespace=argocd --repo-server-plaintext"
        listeners = (
            f"--{name}-addr={here}:{free_port()}" for name in ("metrics", "probe", "webhook")
        )
        return {
            "repo-server": f"--address={here} --port={port} --disable-tls {cache} "
            f"--metrics-address={here} --metrics-port={free_port()}",
            "application-controller": f"{client} --repo-server={here}:{port} {cache} "
            f"--metrics-port={free_port()} --commit-server={here}:{free_port()}",
            "applicationset-controller": f"{client} --argocd-repo-server={here}:{port} "
            + " ".join(listeners),
        }

    def _environment(self, home):
        folders = [str(Path(program(name)).parent) for name in ("helm", "kustomize", "git")]
        return {
            "PATH": os.pathsep.join([*folders, os.defpath]),
            "KUBECONFIG": str(self.hub.kubeconfig),
            "ARGOCD_FAKE_IN_CLUSTER": "true",  # kubernetes.default.svc is then that kubeconfig's
            "ARGOCD_GPG_ENABLED": "false",
            "ARGOCD_ASK_PASS_SOCK": f"{home}/ask.sock",
            **dict.fromkeys(("HOME", "TMPDIR"), home),
            "ARGOCD_PLUGINSOCKFILEPATH": tempfile.mkdtemp(dir=home),
            **dict.fromkeys(("ARGOCD_SSH_DATA_PATH", "ARGOCD_TLS_DATA_PATH"), home),
        }


def install_crds(plane, project):
    """Upstream's if they lie beside the checkout. Argo CD also runs on ones that check nothing."""
    if (upstream := SHARED / "data/crds" / project).is_dir():
        plane.kubectl("apply", "--server-side", "-f", upstream)
    else:
        assert project == "argocd"
        kinds = "AppProject", "Application", "ApplicationSet"
        plane.apply(open_crd("argoproj.io", "v1alpha1", kind) for kind in kinds)
    wait_for(plane.crds_are_established)


def open_crd(group, version, kind):
    crd = _minimal_crd(kind)
    crd["metadata"]["name"] = f"{crd['spec']['names']['plural']}.{group}"
    crd["spec"]["group"], (served,) = group, crd["spec"]["versions"]
    served["name"] = version
    if kind != "ApplicationSet":
        del served["subresources"]
    return crd


@contextmanager
def arc_chart_repository(folder):
    """Yields its URL. It serves ARC's real chart if there is a copy, and else a small stand-in."""
    if beside := os.environ.get("AUTOSCALER_TEST_ARC_CHART"):
        chart = Path(beside).with_name("gha-runner-scale-set-controller")
    else:
        chart = folder / "chart"
        head = {"apiVersion": "v2", "name": "gha-runner-scale-set-controller"}
        files = {
            "Chart.yaml": to_yaml([head | {"version": DEFAULT_ARC_VERSION}]),
            "crds/all.yaml": to_yaml(map(_minimal_crd, ARC_KINDS)),
            "templates/account.yaml": _STAND_IN_ACCOUNT,
        }
        for path, text in files.items():
            (chart / path).parent.mkdir(parents=True, exist_ok=True)
            (chart / path).write_text(text)
    served = folder / "served"
    for arguments in (["package", chart, "--destination", served], ["repo", "index", served]):
        done = helm(folder, *arguments)
        assert done.returncode == 0, done.stderr
    handler = partial(SimpleHTTPRequestHandler, directory=served)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _secret(name, labels, data):
    return manifest("v1", "Secret", name, "argocd", labels=labels) | {"stringData": data}
