"""Runs `emergency.py` where Argo CD's listeners can be reached by nothing else."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.gitops.argo.isolation import isolating_command
from tests.support.programs import ROOT, program


@pytest.mark.heavy
@pytest.mark.timeout(600)
def test_real_argo_cd_and_arc_bring_up_stock_scale_sets_and_remove_them(tmp_path):
    for variable in ("AUTOSCALER_TEST_ARC_CHART", "AUTOSCALER_TEST_ARC_CONTROLLER"):
        if not os.environ.get(variable):
            pytest.skip(f"{variable} is not set")
    for name in ("argocd", "helm", "kustomize", "git", "kube-apiserver", "valkey-server"):
        program(name)
    if (isolated := isolating_command()) is None:
        pytest.skip("no network namespace can be made here, and Argo CD listens on every address")
    story = Path(__file__).with_name("emergency.py")
    options = ["--timeout=540", "-p", "no:cacheprovider", f"--basetemp={tmp_path}/inside"]

    done = subprocess.run([*isolated, sys.executable, "-m", "pytest", story, *options], cwd=ROOT)

    assert done.returncode == 0
    assert (tmp_path / "inside/finished").exists(), "it was skipped"
