"""Loading providers by name."""

import pytest

from autoscaler import UserError
from autoscaler.providers.registry import load_provider, provider_names
from tests.support.fleets import make_fleet


@pytest.fixture
def offer(tmp_path, monkeypatch):
    def offer(line):
        (folder := tmp_path / "other-1.0.dist-info").mkdir()
        (folder / "METADATA").write_text("Name: other\nVersion: 1.0\n")
        (folder / "entry_points.txt").write_text(f"[autoscaler.providers]\n{line}\n")
        monkeypatch.syspath_prepend(tmp_path)

    load_provider.cache_clear()
    yield offer
    load_provider.cache_clear()


def test_a_fleet_may_name_a_provider_only_once_it_is_installed(offer):
    with pytest.raises(UserError, match="Another needs its package installed"):
        make_fleet({"a": {"provider": "hetzner"}})
    offer("hetzner = autoscaler.providers.byo:Byo")

    assert make_fleet({"a": {"provider": "hetzner"}}).clusters["a"].provider in provider_names()


def test_no_package_takes_a_built_in_name(offer):
    offer("aws = autoscaler.providers.byo:Byo")

    assert type(load_provider("aws")).__name__ == "Aws"


@pytest.mark.parametrize(
    ("target", "complaint"), [("absent:X", "does not load"), ("builtins:dict", "is no autoscaler")]
)
def test_a_broken_one_is_named(offer, target, complaint):
    offer(f"broken = {target}")

    with pytest.raises(UserError, match=f"provider broken .*{complaint}"):
        load_provider("broken")
