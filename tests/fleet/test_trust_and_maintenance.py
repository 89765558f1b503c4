"""The keys for trust, repairs and maintenance."""

from datetime import UTC, datetime
from itertools import islice

import pytest

from autoscaler.fleet import FleetError
from tests.support.fleets import make_fleet


def window(**keys):
    entry = {"starts": "2026-03-22 02:30", "duration": "1h"} | keys
    return make_fleet({"a": {"maintenance": [entry]}}).clusters["a"].maintenance[0]


def utc(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


def test_a_pool_for_owned_clusters_is_refused_on_a_donated_one():
    with pytest.raises(FleetError, match="release is for owned clusters, and a is donated"):
        make_fleet({"a": {"trust": "donated"}}, {"release": {"trust": "owned"}})


def test_only_an_invited_cluster_is_left_out_of_delivery():
    donated = {"trust": "donated"}
    fleet = make_fleet({"own": {}, "lent": donated, "run": donated | {"delivery": "argocd"}})

    assert fleet.delivered == {"own", "run"}
    assert list(fleet.stages_of("cpu").values()) == [["own", "run"]]


@pytest.mark.parametrize(
    "written",
    ["2026-03-22 02:30", "2026-3-22 2:30", "2026-03-22T02:30:00Z", "2026/03/22 03:30 +01:00"],
)
def test_a_time_is_read_as_people_write_it(written):
    assert list(window(starts=written).times(0)) == [utc(2026, 3, 22, 2, 30)]


def test_a_repeat_keeps_to_the_local_clock_and_begins_with_the_latest():
    weekly = window(starts="2026-03-15 09:00", every="7d", timezone="Europe/Paris")

    assert list(islice(weekly.times(utc(2026, 3, 25)), 2)) == [
        utc(2026, 3, 22, 8),
        utc(2026, 3, 29, 7),
    ]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"starts": "22/03/2026"}, "year first"),
        ({"starts": "2026-02-30 02:00"}, "not in the calendar"),
        ({"starts": "9999-12-31"}, "out of range"),
        ({"every": "36h"}, "whole days"),
        ({"every": "1d", "duration": "24h"}, "shorter than 'every'"),
        ({"duration": 0}, "above 0"),
    ],
)
def test_a_bad_window_is_explained(keys, words):
    with pytest.raises(FleetError, match=words):
        window(**keys)


@pytest.mark.parametrize(
    ("repairs", "words"),
    [
        ({"webhook": "http://ops.example.com/x"}, "Use https"),
        ({"webhook": "https://user:pw@ops.example.com"}, "no login"),
        ({"issues": "https://github.com/a/b"}, "OWNER/NAME"),
        ({"issues": "a/.."}, "OWNER/NAME"),
    ],
)
def test_a_bad_place_for_repairs_is_explained(repairs, words):
    with pytest.raises(FleetError, match=words):
        make_fleet({"a": {"repairs": repairs}})
