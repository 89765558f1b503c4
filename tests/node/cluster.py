"""A cluster of one real node, with containerd, the kubelet and kube-proxy."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from autoscaler.manifests.manifest import manifest
from tests.node import images
from tests.node.host import SYSTEM_PATH
from tests.support.control_plane import ControlPlane, ControlPlanes
from tests.support.programs import spawn, wait_for

NODE_NAME = "test-node"
NODE_ADDRESS, API_ADDRESS, API_PORT = "10.0.9.1", "10.0.9.2", 6443
# The rendered network policy takes the first two for public addresses, and the others for private.
GITHUB_ADDRESS, HUB_ADDRESS = "203.0.113.10", "203.0.113.20"
PRIVATE_ADDRESSES = "10.20.0.5", "10.30.0.5"
KUBELET_DISK = Path("/var/lib/kubelet")

_POD_RANGE = "10.244.0.0/24"
_RUNTIME_SOCKET = Path("/run/containerd/containerd.sock")
_AS_NODE_ROOT = ["nsenter", "--target=1", "--user", "--net", "--uts", "--ipc", "--cgroup"]

_CONTAINERD = """
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
cni = {{ bin_dir = "{folder}/debian/usr/lib/cni", conf_dir = "{folder}/cni" }}
"""
_POD_NETWORK = {
    "cniVersion": "0.4.0",
    "name": "pods",
    "plugins": [
        {
            "type": "ptp",
            "ipam": {"type": "host-local", "subnet": _POD_RANGE, "routes": [{"dst": "0.0.0.0/0"}]},
        }
    ],
}
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "featureGates": {"KubeletInUserNamespace": True},
    "containerRuntimeEndpoint": f"unix://{_RUNTIME_SOCKET}",
    "failCgroupV1": False,
    "failSwapOn": False,
    "address": NODE_ADDRESS,
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "resolvConf": "",
    "clusterDNS": ["10.96.0.10"],  # nothing answers there: the tests use addresses, not names
    "volumePluginDir": f"{KUBELET_DISK}/volume-plugins",
    # A collected image could not be pulled again.
    "imageGCHighThresholdPercent": 100,
    "imageMinimumGCAge": "24h",
    "evictionHard": {"nodefs.available": "25%"},
    "evictionPressureTransitionPeriod": "5s",
}
_KUBE_PROXY = {
    "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
    "kind": "KubeProxyConfiguration",
    "mode": "iptables",
    "clusterCIDR": _POD_RANGE,
    # Each of the following would otherwise change a setting that only the host's root may.
    "oomScoreAdj": 0,
    "iptables": {"localhostNodePorts": False},
    "conntrack": {"maxPerCore": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"},
}


class NodeCluster(ControlPlane):
    """Its programs are never stopped one by one: they end with the node's namespaces."""

    def __init__(self, folder):
        self.folder = folder
        for address in (GITHUB_ADDRESS, HUB_ADDRESS, *PRIVATE_ADDRESSES):
            ip = shutil.which("ip", path=SYSTEM_PATH)
            subprocess.run([ip, "address", "add", f"{address}/32", "dev", "lo"], check=True)
        flags = "--endpoint-reconciler-type=lease --kubelet-preferred-address-types=InternalIP"
        super().__init__(ControlPlanes(folder, address=API_ADDRESS), 0, flags, port=API_PORT)

    def finish_starting(self):
        self._start_runtime()
        wait_for(self._ready)
        common = f"--kubeconfig={self.kubeconfig} --leader-elect=false --secure-port=0"
        self._start("kube-scheduler", common)
        plugins = f"--flex-volume-plugin-dir={self.folder}/volume-plugins"
        self._start("kube-controller-manager", common, plugins, f"--root-ca-file={self.ca}")
        kubelet = self._write("kubelet.json", _KUBELET)
        flags = f"--config={kubelet}", f"--kubeconfig={self.kubeconfig}"
        self.start_on_node("kubelet", *flags, f"--node-ip={NODE_ADDRESS}")
        connection = {"clientConnection": {"kubeconfig": str(self.kubeconfig)}}
        proxy = self._write("kube-proxy.json", _KUBE_PROXY | connection)
        self.start_on_node("kube-proxy", f"--config={proxy}")
        wait_for(self.takes_pods)

    def takes_pods(self):
        nodes = self.call("GET", "/api/v1/nodes")["items"]
        return any(self.has_condition("Ready") and not n["spec"].get("taints") for n in nodes)

    def has_condition(self, kind):
        conditions = self.call("GET", f"/api/v1/nodes/{NODE_NAME}")["status"]["conditions"]
        return any((c["type"], c["status"]) == (kind, "True") for c in conditions)

    def advertise(self, resource, amount):
        """Gives the node an extended resource, whatever the size of this machine."""
        path = f"/api/v1/nodes/{NODE_NAME}"
        self.call("PATCH", f"{path}/status", {"status": {"capacity": {resource: str(amount)}}})
        wait_for(lambda: resource in self.call("GET", path)["status"]["allocatable"])

    def add_work_volumes(self, count):
        """Local volumes stand in for a provisioner. Each one serves a single claim."""
        default = {"storageclass.kubernetes.io/is-default-class": "true"}
        objects = [
            manifest("storage.k8s.io/v1", "StorageClass", "local", annotations=default)
            | {"provisioner": "kubernetes.io/no-provisioner"}
            | {"volumeBindingMode": "WaitForFirstConsumer"}
        ]
        here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [NODE_NAME]}
        for _ in range(count):
            path = Path(self.run_on_node("mktemp", "-d", self.folder / "work-XXXXXX").strip())
            spec = {"storageClassName": "local", "local": {"path": str(path)}}
            spec |= {"capacity": {"storage": "20Gi"}, "accessModes": ["ReadWriteOnce"]}
            spec["nodeAffinity"] = {
                "required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}
            }
            objects.append(manifest("v1", "PersistentVolume", path.name.lower()) | {"spec": spec})
        self.apply(objects)

    def load_image(self, archive):
        self.run_on_node("ctr", "--namespace=k8s.io", "images", "import", "-", stdin=archive)

    def start_on_node(self, name, *arguments):
        log = self.folder / f"{name}.log"
        spawn([*_AS_NODE_ROOT, name, *arguments], log, env=self.environment())

    def run_on_node(self, *command, stdin=None):
        command, env = [*_AS_NODE_ROOT, *map(str, command)], self.environment()
        done = subprocess.run(command, input=stdin, env=env, capture_output=True, timeout=120)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    def _start_runtime(self):
        (self.folder / "cni").mkdir()
        self._write("cni/pods.conflist", _POD_NETWORK)
        config = self.folder / "containerd.toml"
        config.write_text(_CONTAINERD.format(pause=images.PAUSE_IMAGE, folder=self.folder))
        self.start_on_node("containerd", f"--config={config}")
        wait_for(_RUNTIME_SOCKET.exists)
        self.load_image(images.pause_image(self.folder / "debian/usr/bin/catatonit"))

    def _write(self, name, document):
        (path := self.folder / name).write_text(json.dumps(document))
        return path

    def environment(self):
        debian = self.folder / "debian"
        programs = [self.folder / "bin", debian / "usr/bin", debian / "usr/sbin", SYSTEM_PATH]
        libraries = debian / "usr/lib/x86_64-linux-gnu"
        return {
            "HOME": str(self.folder),
            "PATH": os.pathsep.join(map(str, programs)),
            "LD_LIBRARY_PATH": f"{libraries}:{debian}/lib/x86_64-linux-gnu",
            "XTABLES_LIBDIR": str(libraries / "xtables"),
        }
