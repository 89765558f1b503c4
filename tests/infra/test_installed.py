"""`infra` works when installed as a wheel, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import tomllib

import pytest

from tests.support.programs import ROOT

KUBECONFIG = {
    "clusters": [{"name": "lab", "cluster": {"server": "https://lab.invalid"}}],
    "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
}
RUN = """
import sys
from autoscaler.cli import main
from autoscaler.providers.modules import MODULES
print(MODULES, file=sys.stderr)
main()
"""


@pytest.mark.heavy
def test_the_modules_are_found_inside_the_package(project, tmp_path):
    site, build = tmp_path / "installed", tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = build["tool"]["hatch"]["build"]["targets"]["wheel"]
    for source, target in ({p: p for p in wheel["packages"]} | wheel["force-include"]).items():
        shutil.copytree(ROOT / source, site / target)
    for module in site.rglob("*.tf"):
        module.chmod(0o444)
    (tmp_path / "kubeconfig").write_text(json.dumps(KUBECONFIG))
    project.write({"lab": {}})

    done = subprocess.run(
        [
            sys.executable,
            "-c",
            RUN,
            "infra",
            "apply",
            project.file,
            "--layer=cluster",
            "--yes",
            "--json",
        ],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site), "KUBECONFIG": str(tmp_path / "kubeconfig")},
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stderr
    assert done.stderr.startswith(str(site))
    assert json.loads(done.stdout)["steps"][0]["outputs"]["endpoint"] == "https://lab.invalid"
