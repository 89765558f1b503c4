"""A bill's rows are matched to clusters by account and tags."""

import pytest

from autoscaler.csvio.focus import RowError
from autoscaler.csvio.payers import Payer, Payers


def cluster(*known, account="0012", sub_account="/subscriptions/AB-1", tags='{"a": 1, "b": true}'):
    payers = [Payer("sponsor", f"c{n}", *payer) for n, payer in enumerate(known)]
    payer = Payers(payers).match(account, sub_account, (tags,))
    return payer and payer.cluster


@pytest.mark.parametrize("billing_account", ["0012", "12", "ab-1", "/subscriptions/ab-1/"])
def test_either_account_matches(billing_account):
    assert cluster((billing_account, {})) == "c0"


@pytest.mark.parametrize(
    "tags",
    [
        '{"user:Cluster": "EAST"}',
        '{" cluster": "east ", "other": null}',
        '"cluster": "east"',
        '[{"Key": "cluster", "Value": "east"}]',
        '{"x_Labels": [{"key": "cluster", "value": "east"}]}',
    ],
)
def test_each_providers_tags(tags):
    assert cluster((None, {"cluster": "East"}), tags=tags) == "c0"


def test_all_that_is_given_must_match():
    assert cluster(("13", {"a": "1"}), ("12", {"a": "1", "c": "2"}), (None, {})) is None


def test_the_most_specific_wins():
    ever_closer = [
        ("12", {}),
        ("ab-1", {}),
        (None, {"a": "1"}),
        ("12", {"a": "1"}),
        (None, {"a": "1", "b": "true"}),
    ]

    assert [cluster(*ever_closer[: n + 1]) for n in range(5)] == ["c0", "c1", "c2", "c3", "c4"]


def test_a_tie_is_an_error():
    with pytest.raises(RowError, match="c0 and c1 equally"):
        cluster((None, {"a": "1"}), (None, {"b": "true"}))


def test_a_spoilt_cell_is_an_error_only_where_it_matters():
    assert cluster(("12", {}), tags="{oops") == "c0"
    assert cluster((None, {"a": "1"}), account="1,23457E+11") == "c0"
    with pytest.raises(RowError, match="cannot be read"):
        cluster((None, {"a": "1"}), tags="{oops")
    with pytest.raises(RowError, match="rounded"):
        cluster(("123456789012", {}), account="1,23457E+11")
