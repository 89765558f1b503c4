"""The names of Argo CD Applications."""

import re

from hypothesis import given
from hypothesis import strategies as st

from autoscaler.gitops.argo_names import application_name, destination
from tests.support.fleets import make_fleet

LABEL = "[a-z0-9]([a-z0-9-]*[a-z0-9])?"
NAMES = st.builds(
    str.__add__, st.sampled_from(["a", "a" * 20, "a" * 47]), st.text("aA.-_é", max_size=3)
)


@given(st.sets(st.tuples(NAMES, NAMES), min_size=10))
def test_names_are_valid_short_and_distinct(pairs):
    names = {application_name(*pair) for pair in pairs}

    assert len(names) == len(pairs)
    assert all(len(name) <= 63 and re.fullmatch(rf"{LABEL}(\.{LABEL})+", name) for name in names)


def test_a_dash_does_not_blur_where_the_cluster_ends():
    assert (application_name("a-b", "c"), application_name("a", "b-c")) == ("a-b.c", "a.b-c")


def test_a_cluster_is_found_by_its_context():
    fleet = make_fleet({"a": {}, "b": {"context": "arn:aws:eks:x/b"}})

    assert [destination(fleet, name) for name in "ab"] == [
        {"name": "a"},
        {"name": "arn:aws:eks:x/b"},
    ]
