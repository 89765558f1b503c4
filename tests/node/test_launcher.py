"""`python -m tests.node` leaves the host as it found it, and says why if it cannot run."""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.node import __main__ as launcher
from tests.node import host
from tests.support.programs import ROOT, spawn, wait_for

KUBELET_SETTINGS = "vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops"


def host_state():
    settings = [Path("/proc/sys", name).read_text() for name in KUBELET_SETTINGS]
    links = sorted(path.name for path in Path("/sys/class/net").iterdir())
    return settings, links, Path("/proc/self/mounts").read_text(), os.uname().nodename


def processes_in(cgroup):
    """From process id to command line."""
    found = {}
    for folder, _, _ in os.walk(cgroup):
        with suppress(OSError):
            for pid in Path(folder, "cgroup.procs").read_text().split():
                found[pid] = Path(f"/proc/{pid}/cmdline").read_text()
    return found


def test_ctrl_c_while_a_container_runs_leaves_nothing_behind(tmp_path):
    if reason := host.obstacle():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    before, log = host_state(), tmp_path / "log"
    command = [sys.executable, "-m", "tests.node", "-k", "jobs_run_to_their_end"]
    process = spawn(command, log, cwd=ROOT, start_new_session=True)
    try:
        folder = Path(wait_for(log.read_text).split()[5].removesuffix("."))
        cgroups = [parent / folder.name for parent in host.own_cgroups().values()]

        def once_a_container_runs():
            assert process.poll() is None, log.read_text()
            found = processes_in(cgroups[0])
            return any(line.startswith("/pause") for line in found.values()) and found

        running = wait_for(once_a_container_runs, seconds=240)
        assert all(path.exists() for path in (folder, *cgroups))
        assert host_state() == before
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        process.wait(120)

    assert process.returncode == 128 + signal.SIGINT
    assert "Traceback" not in log.read_text()
    assert [path for path in (folder, *cgroups) if path.exists()] == []
    assert [line for pid, line in running.items() if Path("/proc", pid).exists()] == []
    assert host_state() == before


@pytest.mark.parametrize(("ci", "code", "word"), [("true", 1, "FAILED"), ("", 0, "SKIPPED")])
def test_a_machine_that_cannot_host_the_node_fails_only_in_ci(monkeypatch, capsys, ci, code, word):
    monkeypatch.setenv("CI", ci)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(launcher, "STOP_SIGNALS", ())

    assert launcher.main([]) == code
    assert capsys.readouterr().out.startswith(f"{word}: the test node cannot run here. It needs ")
