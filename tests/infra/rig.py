"""The real command and real OpenTofu, over modules that need no provider and build nothing."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from autoscaler.cli import main
from autoscaler.providers import common_layers
from autoscaler.providers.contract import Module, Provider
from tests.support.fleets import fleet_data

TOY = Path(__file__).parent / "toy"
SECRET = "s3cret"
"""Begins every credential in these tests."""


class Toy(Provider):
    folder = TOY
    known_settings = {"access": "How to sign in."}  # noqa: RUF012

    def network(self, site):
        return Module(self.folder / "network", site.network_inputs())

    def cluster(self, site):
        access = site.settings.get("access", {"token": f"{SECRET}-of-the-admin"})
        return Module(self.folder / "cluster", site.cluster_inputs() | {"access": access})

    def notes(self, site):
        return ["Ask for a quota first."]


def toy_upper_layers():
    return patch.multiple(
        common_layers,
        platform_module=lambda fleet, name: Module(Toy.folder / "platform", {"name": name}),
        hub_module=lambda fleet: Module(Toy.folder / "hub", {}),
    )


def toy(machine="small", **infra):
    """A cluster's entry."""
    return {
        "provider": "toy",
        "region": "north",
        "node_pools": {"cpu": {"machines": {"types": [machine], "max_nodes": 1}}},
        "pools": {"cpu": {"node_pool": "cpu"}},
        "infra": infra,
    }


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def steps(self):
        steps = json.loads(self.out)["steps"]
        return {"/".join(filter(None, (s["cluster"], s["layer"]))): s for s in steps}

    @property
    def statuses(self):
        return {name: step["status"] for name, step in self.steps.items()}


class Keyboard(io.StringIO):
    """A terminal with lines typed ahead. `meanwhile` runs while each question stands."""

    def __init__(self, typed, meanwhile=lambda: None):
        super().__init__(typed)
        self._meanwhile = meanwhile

    def isatty(self):
        return True

    def readline(self):
        self._meanwhile()
        return super().readline()


class Project:
    def __init__(self, folder):
        self.file, self.work = folder / "fleet.yaml", folder / ".autoscaler/infra"

    def write(self, clusters, **infra):
        self.file.write_text(json.dumps(fleet_data(clusters, infra=infra)))

    def run(self, words, keyboard=None):
        """Whatever a test is about, no secret may be shown, or be left outside a state."""
        verb, *options = words.split()
        out, err, code = io.StringIO(), io.StringIO(), 0
        argv = ["autoscaler", "infra", verb, str(self.file), *options]
        with (
            patch.multiple(sys, argv=argv, stdin=keyboard or io.StringIO()),
            redirect_stdout(out),
            redirect_stderr(err),
            toy_upper_layers(),
        ):
            try:
                main()
            except SystemExit as ended:
                code = ended.code
        assert SECRET not in out.getvalue() + err.getvalue()
        assert [p for p in self.files_with(f"{SECRET}-") if ".tfstate" not in p.name] == []
        assert list(self.work.rglob("scratch.*")) == []
        return Done(code, out.getvalue(), err.getvalue())

    def must(self, words):
        done = self.run(words)
        assert done.code == 0, done.out + done.err
        return done

    def files_with(self, text):
        files = (path for path in self.work.rglob("*") if path.is_file())
        return [path for path in files if text.encode() in path.read_bytes()]


if __name__ == "__main__":  # for tests that send signals
    main()
