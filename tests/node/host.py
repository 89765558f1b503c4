"""What the test node takes from the host: one folder, one cgroup tree and a set of namespaces.

The node's root is an unprivileged user on the host. That keeps the kubelet from changing host-wide
kernel settings, which it would do as the real root even inside a user namespace.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tests.support.programs import ROOT, wait_for

FOLDER_VARIABLE = "AUTOSCALER_TEST_NODE_FOLDER"
NODE_ROOT_ID = 300_000
CGROUPS = Path("/sys/fs/cgroup")
CONTROLLERS = (
    "cpu",
    "cpuacct",
    "cpuset",
    "memory",
    "devices",
    "freezer",
    "blkio",
    "pids",
    "systemd",
)
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"

_MEMORY_LIMIT = "5G"
_CPU_SHARES = 6 * 1024  # by default, all of its programs together would weigh as one process
_DEBIAN_PROGRAMS = ROOT / ".tools/node/root"
_KUBERNETES_PROGRAMS = [ROOT / ".tools/kubernetes/bin" / name for name in ("kubelet", "kube-proxy")]


class NodeUnavailableError(Exception):
    pass


def obstacle():
    """Why this machine cannot host the node, or None."""
    if sys.platform != "linux" or os.uname().machine != "x86_64":
        return "It needs Linux on x86-64."
    if os.geteuid() != 0:
        return "It needs root, to create cgroups and to map a range of user ids."
    if missing := [name for name in CONTROLLERS if name not in own_cgroups()]:
        return f"It needs cgroup v1 with a hierarchy for each of: {', '.join(missing)}."
    for name in ("unshare", "nsenter", "ip"):
        if not shutil.which(name, path=SYSTEM_PATH):
            return f"It needs '{name}'. Install util-linux and iproute2."
    for path in (_DEBIAN_PROGRAMS / "usr/bin/containerd", *_KUBERNETES_PROGRAMS):
        if not path.exists():
            return f"{path.name} is missing. On Debian, 'make test-node' installs it."
    return None


def own_cgroups():
    """This process's cgroup folder in each v1 hierarchy."""
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    paths = {name.removeprefix("name="): path for _, name, path in lines}
    return {name: CGROUPS / name / paths[name].lstrip("/") for name in CONTROLLERS if name in paths}


class IsolatedNode:
    def __init__(self, folder, cgroups, stack):
        self.folder, self._cgroups, self._stack = folder, cgroups, stack
        self._namespaces = None

    def start(self):
        # The ids can be mapped only once the user namespace exists, and must be before the rest.
        inner = (
            "echo; read -r _; exec unshare --setuid 0 --setgid 0 --net --mount --pid --uts --ipc"
            ' --cgroup --fork --mount-proc debian/usr/bin/catatonit -- bash namespaces.sh "$@"'
        )
        process = subprocess.Popen(
            ["unshare", "--user", "--keep-caps", "bash", "-c", inner, "node", *CONTROLLERS],
            cwd=self.folder,
            env={"PATH": SYSTEM_PATH},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        # The node ends when its input closes, so it also ends if this process is killed.
        self._stack.callback(process.wait, 60)
        self._stack.callback(process.stdin.close)
        _expect(process, "\n")
        self._join_cgroups(process.pid)
        for kind in ("uid_map", "gid_map"):
            Path(f"/proc/{process.pid}/{kind}").write_text(f"0 {NODE_ROOT_ID} 65536")
        print(file=process.stdin, flush=True)
        _expect(process, "ready\n")
        self._namespaces = Path(f"/proc/{process.pid}/ns")

    def run_outside(self, command, cwd, env, **options):
        """Runs a command as ourselves, in the network that stands for everything outside the node.

        It shares the node's processes and cgroups, so whatever it starts ends with the node.
        """
        enter = [f"--mount={self._namespaces}/mnt", f"--pid={self._namespaces}/pid_for_children"]
        command = ["nsenter", "--net=/run/netns/outside", "env", f"--chdir={cwd}", *command]
        return subprocess.Popen(
            ["nsenter", *enter, *command],
            env=env,
            start_new_session=True,
            preexec_fn=lambda: self._join_cgroups(os.getpid()),
            **options,
        ).wait()

    def _join_cgroups(self, pid):
        for cgroup in self._cgroups:
            (cgroup / "cgroup.procs").write_text(str(pid))


@contextmanager
def isolated_node():
    """The node's namespaces and network, with no Kubernetes program running yet."""
    if reason := obstacle():
        raise NodeUnavailableError(reason)
    with ExitStack() as stack:
        try:
            # Not under TMPDIR or the checkout, which the node's root may be unable to enter.
            temporary = tempfile.TemporaryDirectory(prefix="test-node-", dir="/tmp")
            folder = Path(stack.enter_context(temporary))
            print(f"The test node is in {folder}.", flush=True)
            _copy_programs(folder)
            cgroups = [
                stack.enter_context(_cgroup(controller, parent / folder.name))
                for controller, parent in own_cgroups().items()
            ]
            node = IsolatedNode(folder, cgroups, stack)
            node.start()
        except OSError as error:
            raise NodeUnavailableError(f"Setting it up failed: {error}") from error
        yield node


def _expect(process, line):
    if (said := process.stdout.readline()) != line:
        process.stdin.close()
        raise NodeUnavailableError(f"Its namespaces failed: {said}{process.stdout.read()}".strip())


def _copy_programs(folder):
    os.umask(0o022)
    shutil.copytree(_DEBIAN_PROGRAMS, folder / "debian", symlinks=True)
    shutil.copy(Path(__file__).with_name("namespaces.sh"), folder)
    (folder / "bin").mkdir()
    for program in _KUBERNETES_PROGRAMS:
        shutil.copy(program, folder / "bin")
    for family in ("iptables", "ip6tables"):
        for name in (family, f"{family}-save", f"{family}-restore"):
            (folder / "bin" / name).symlink_to("../debian/usr/sbin/xtables-nft-multi")
    subprocess.run(["chmod", "-R", "a+rX", folder], check=True)
    os.chown(folder, NODE_ROOT_ID, NODE_ROOT_ID)


@contextmanager
def _cgroup(controller, path):
    path.mkdir()
    try:
        if controller == "cpuset":
            for name in ("cpuset.cpus", "cpuset.mems"):
                (path / name).write_text((path.parent / name).read_text())
        if controller == "cpu":
            (path / "cpu.shares").write_text(str(_CPU_SHARES))
        if controller == "memory":
            (path / "memory.limit_in_bytes").write_text(_MEMORY_LIMIT)
        for owned in (path, path / "cgroup.procs", path / "tasks"):  # the limits stay ours
            os.chown(owned, NODE_ROOT_ID, NODE_ROOT_ID)
        yield path
    finally:
        wait_for(lambda: _remove_cgroups(path), seconds=30)


def _remove_cgroups(top):
    """Whether they are gone. A cgroup stays busy for a moment after its last process has ended."""
    for folder, _, _ in os.walk(top, topdown=False):
        with suppress(OSError):
            Path(folder).rmdir()
    return not top.exists()
