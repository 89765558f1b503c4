"""Fixtures for the linter's tests."""

import textwrap

import pytest

from autoscaler.portability.run import lint


class Checkout:
    def __init__(self, root):
        self.root = root

    def write(self, file, text):
        (path := self.root / file).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return path

    def workflow(self, text, name="ci"):
        return self.write(f".github/workflows/{name}.yml", text)

    def job(self, *steps, runs_on="cpu", extra="", name="ci"):
        """The first step is on line 7."""
        head = f"on: push\njobs:\n  a:\n    runs-on: {runs_on}\n    {extra}\n    steps:\n"
        return self.workflow(head + "".join(f"      - {step}\n" for step in steps), name)

    def action(self, name, *steps):
        """The first step is on line 4."""
        text = "runs:\n  using: composite\n  steps:\n" + "".join(f"    - {s}\n" for s in steps)
        return self.write(f".github/actions/{name}/action.yml", text)

    def lint(self, *arguments, **options):
        return lint([self.root], *arguments, **options)

    def rules(self):
        return sorted(found.rule for found in self.lint().failing)

    def places(self):
        return [(*found.place, found.rule) for found in self.lint().findings]


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path / "repository")
