"""The probe's script under real bash. It dials only listeners of this test."""

import os
import socket
import subprocess

import pytest

from autoscaler.arc.probe_script import COMMAND, arguments, read_report


@pytest.fixture
def probe(tmp_path):
    def run(targets=(), cpu_max="max 100000", gpus=""):
        for name, output in (("nvidia-smi", gpus), ("nproc", "16\n")):
            (tmp_path / name).write_text(f"#!/bin/sh\nprintf %s '{output}'\n")
            (tmp_path / name).chmod(0o755)
        (tmp_path / "cpu.max").write_text(f"{cpu_max}\n")
        environment = {
            "PATH": f"{tmp_path}:{os.environ['PATH']}",
            "PROBE_CGROUP": str(tmp_path),
            "PROBE_REPORT": str(tmp_path / "report"),
            "PROBE_SETTLE": "0",
        }
        subprocess.run([*COMMAND, *arguments(targets)], env=environment, check=True, timeout=60)
        return read_report((tmp_path / "report").read_text(), targets)

    return run


@pytest.mark.parametrize(("limit", "cpus"), [("max 100000", 16), ("250000 100000", 2.5)])
def test_it_counts_the_cpus_that_it_may_use(probe, limit, cpus):
    assert probe(cpu_max=limit).cpus == cpus


def test_it_counts_only_gpus_that_answer(probe):
    assert (
        probe(gpus="GPU-a, 41\nGPU-b, [GPU requires reset]\nGPU-c, 39\nUnable to see\n").gpus == 2
    )


def test_it_tells_an_open_port_from_a_closed_one(probe):
    with socket.create_server(("127.0.0.1", 0)) as opened, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        targets = [f"127.0.0.1:{each.getsockname()[1]}" for each in (closed, opened)]

        assert list(probe(targets).reached.values()) == [False, True]


@pytest.mark.parametrize("target", ["$(id):80", "a b:80", "host", "host:0"])
def test_a_target_is_only_ever_a_host_and_a_port(target):
    with pytest.raises(ValueError, match="host:port"):
        arguments([target])
