"""Real Kubernetes control planes on loopback: API server, scheduler and controller manager."""

import ipaddress
import json
import secrets
import signal
import ssl
import subprocess
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import httpx
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from autoscaler.manifests import cluster_manifests, to_yaml
from autoscaler.manifests.manifest import manifest
from autoscaler.sandbox.rig import free_port
from tests.support.programs import SHARED, program, spawn, wait_for

ARC_KINDS = ["EphemeralRunner", "EphemeralRunnerSet", "AutoscalingRunnerSet", "AutoscalingListener"]
API_SERVICE_ADDRESS = "10.96.0.1"


class ControlPlanes:
    """They share one etcd, start when first asked for, and last for the test session."""

    def __init__(self, folder, *, fill_tokens=False, address="127.0.0.1"):
        self.fill_tokens, self.address = fill_tokens, address
        self.folder, self.processes, self._planes = folder, [], []
        self.token = secrets.token_hex(16)
        (folder / "tokens.csv").write_text(f'{self.token},admin,1,"system:masters"\n')
        _write_certificate(folder, address)
        self.etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.start(
            "etcd",
            f"--data-dir={folder}/etcd --unsafe-no-fsync --listen-client-urls={self.etcd}",
            f"--advertise-client-urls={self.etcd} --listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer} --initial-cluster=default={peer}",
            "--experimental-watch-progress-notify-interval=5s",
        )

    def pause(self):
        """Until they are next asked for. An idle one takes a sixth of a core from other tests."""
        for process in reversed(self.processes):
            process.send_signal(signal.SIGSTOP)

    def get(self, count):
        self.processes[0].send_signal(signal.SIGCONT)  # etcd
        for plane in self._planes[:count]:
            plane.resume()
        new = [ControlPlane(self, n) for n in range(len(self._planes), count)]
        for plane in new:
            plane.finish_starting()
        self._planes += new
        return self._planes[:count]

    def start(self, name, *flags):
        command = [program(name), *" ".join(flags).split()]
        self.processes.append(spawn(command, self.folder / f"{name}-{len(self.processes)}.log"))
        return self.processes[-1]

    def stop(self):
        for process in reversed(self.processes):
            process.kill()
            process.wait()


class ControlPlane:
    def __init__(self, planes, number, *flags, port=None):
        self._planes, folder = planes, planes.folder
        self.port, self.ca = port or free_port(), folder / "tls.crt"
        self.url = f"https://{planes.address}:{self.port}"
        self.kubeconfig = folder / f"admin-{number}.kubeconfig"
        write_kubeconfig(self.kubeconfig, {"admin": (self, {"token": planes.token})})
        self._processes = []
        self._start(
            "kube-apiserver",
            f"--etcd-servers={planes.etcd} --etcd-prefix=/c{number} --secure-port={self.port}",
            f"--bind-address={planes.address} --advertise-address={planes.address}",
            "--endpoint-reconciler-type=none --authorization-mode=RBAC --allow-privileged=true",
            f"--tls-cert-file={self.ca} --tls-private-key-file={folder}/tls.key",
            f"--token-auth-file={folder}/tokens.csv --service-account-issuer=https://127.0.0.1",
            f"--service-account-key-file={folder}/tls.key",
            f"--service-account-signing-key-file={folder}/tls.key",
            "--service-cluster-ip-range=10.96.0.0/16",
            *flags,
        )
        self.http = httpx.Client(
            base_url=self.url,
            verify=ssl.create_default_context(cafile=self.ca),
            headers={"Authorization": f"Bearer {planes.token}"},
            timeout=30,
            trust_env=False,
        )

    def _start(self, name, *flags):
        self._processes.append(self._planes.start(name, *flags))

    def resume(self):
        for process in self._processes:
            process.send_signal(signal.SIGCONT)
        wait_for(self._ready)

    def finish_starting(self):
        wait_for(self._ready)
        self.install_crds()
        common = f"--kubeconfig={self.kubeconfig} --leader-elect=false --secure-port=0"
        self._start("kube-scheduler", common)
        controllers = "--controllers=garbagecollector,resourcequota,serviceaccount,namespace"
        controllers += ",disruption"
        if self._planes.fill_tokens:
            key = f"--service-account-private-key-file={self._planes.folder}/tls.key"
            controllers += f",serviceaccount-token {key}"
        self._start("kube-controller-manager", common, controllers)
        self.kubectl("create", "namespace", "arc-systems")
        self.add_node("big", {"cpu": "10000", "memory": "100Ti", "nvidia.com/gpu": "1000"})

    def install_crds(self):
        if (upstream := SHARED / "data/crds/arc").is_dir():
            self.kubectl("apply", "--server-side", "-f", upstream)
        else:
            self.apply(map(_minimal_crd, ARC_KINDS))
        wait_for(self.crds_are_established)

    def crds_are_established(self):
        """`kubectl wait` fails on one that is too new to have any condition."""
        crds = self.call("GET", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions")["items"]
        met = [
            {c["type"] for c in crd["status"]["conditions"] or () if c["status"] == "True"}
            for crd in crds
        ]
        return all("Established" in conditions for conditions in met)

    def kubectl(self, *arguments, stdin=None, check=True):
        command = [program("kubectl"), f"--kubeconfig={self.kubeconfig}", *map(str, arguments)]
        command.insert(1, f"--cache-dir={self._planes.folder}/kubectl")
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120)
        assert not (check and done.returncode), done.stderr
        return done.stdout + done.stderr

    def apply(self, manifests):
        return self.kubectl("apply", "--validate=strict", "-f", "-", stdin=to_yaml(manifests))

    def install(self, fleet, cluster):
        """Apply what `render` prints. Returns the autoscaler's kubeconfig user."""
        self.apply(cluster_manifests(fleet, cluster))
        return {"token": self.token_of("autoscaler-system", "autoscaler")}

    def token_of(self, namespace, account):
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        return self.call("POST", path, {"spec": {}})["status"]["token"]

    def call(self, method, path, body=None, **query):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Content-Type": kind}
        response = self.http.request(method, path, json=body, params=query, headers=headers)
        assert response.is_success, response.text
        return response.json()

    def items(self, namespace, kind):
        api = "apis/actions.github.com/v1alpha1" if kind.startswith("ephemeral") else "api/v1"
        return self.call("GET", f"/{api}/namespaces/{namespace}/{kind}")["items"]

    def add_node(self, name, resources, **labels):
        room = resources | {"pods": "10000"}
        node = {
            "metadata": {
                "name": name,
                "labels": {"kubernetes.io/os": "linux", "kubernetes.io/hostname": name, **labels},
            },
            "status": {"allocatable": room, "capacity": room},
        }
        self.call("POST", "/api/v1/nodes", node)
        self.call("PATCH", f"/api/v1/nodes/{name}", {"spec": {"taints": None}})

    def _ready(self):
        with suppress(httpx.HTTPError):
            return self.http.get("/readyz").is_success


def install_controller(plane, namespace, version="0.14.2", account="arc-gha-rs-controller", up=1):
    labels = {
        "app.kubernetes.io/part-of": "gha-rs-controller",
        "app.kubernetes.io/version": version,
    }
    pod = {"serviceAccountName": account, "containers": [{"name": "manager", "image": "arc"}]}
    spec = {"selector": {"matchLabels": {"a": "b"}}}
    spec["template"] = {"metadata": {"labels": {"a": "b"}}, "spec": pod}
    plane.apply(
        [manifest("apps/v1", "Deployment", "arc", namespace, labels=labels) | {"spec": spec}]
    )
    status = {"status": {"replicas": up, "readyReplicas": up, "availableReplicas": up}}
    plane.call("PATCH", f"/apis/apps/v1/namespaces/{namespace}/deployments/arc/status", status)


def fresh_namespace():
    """Tests share the control planes, and keep apart by namespace."""
    return f"runners-{secrets.token_hex(4)}"


def write_kubeconfig(path, contexts):
    """`contexts` maps a name to a control plane and a user."""
    config = {"apiVersion": "v1", "kind": "Config", "clusters": [], "users": [], "contexts": []}
    for name, (plane, user) in contexts.items():
        cluster = {"server": plane.url, "certificate-authority": str(plane.ca)}
        config["clusters"].append({"name": name, "cluster": cluster})
        config["users"].append({"name": name, "user": user})
        config["contexts"].append({"name": name, "context": {"cluster": name, "user": name}})
    path.write_text(json.dumps(config | {"current-context": next(iter(contexts))}))
    return str(path)


def _minimal_crd(kind):
    plural = f"{kind.lower()}s"
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1alpha1", "served": True, "storage": True}
    version |= {"subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.actions.github.com"},
        "spec": {
            "group": "actions.github.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [version],
        },
    }


def _write_certificate(folder, address):
    key, now = rsa.generate_private_key(65537, 2048), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    addresses = [x509.IPAddress(ipaddress.ip_address(a)) for a in (address, API_SERVICE_ADDRESS)]
    certificate = (
        x509.CertificateBuilder(
            name, name, key.public_key(), 1, now - timedelta(hours=1), now + timedelta(days=1)
        )
        .add_extension(x509.SubjectAlternativeName(addresses), critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    (folder / "tls.crt").write_bytes(certificate.public_bytes(pem))
    layout = serialization.PrivateFormat.TraditionalOpenSSL
    (folder / "tls.key").write_bytes(key.private_bytes(pem, layout, serialization.NoEncryption()))
