"""The fixed `maxRunners` of stock scale sets."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autoscaler.fleet.quantities import added
from autoscaler.migration.stock.caps import static_caps
from tests.support.fleets import GPU, make_fleet


def caps_of(fleet):
    homes = [(cluster, pool) for cluster, spec in fleet.clusters.items() for pool in spec.pools]
    return static_caps(fleet, homes)


def sized(cpu, **more):
    return {"resources": {"cpu": cpu}} | more


@pytest.mark.parametrize(
    ("clusters", "pools", "caps"),
    [
        pytest.param({"a": {}}, {"p": {}}, [None], id="no-limit"),
        pytest.param(
            {"a": {"capacity": {"cpu": 64}}},
            {"small": sized(2), "large": sized(16)},
            [16, 2],
            id="equal-shares",
        ),
        pytest.param(
            {"a": {"capacity": {"cpu": 64}, "pools": {"p": {"max_runners": 1}, "q": {}}}},
            {"p": {}, "q": {}},
            [1, 7],
            id="what-one-leaves-the-other-gets",
        ),
        pytest.param(
            {"a": {"capacity": {"cpu": 16}}, "b": {}},
            {"p": {"max_runners": 9}},
            [2, 7],
            id="the-pools-limit-is-split",
        ),
        pytest.param(
            {"a": {"capacity": {"cpu": 8}}},
            {"p": {}, "urgent": {"priority": 1}},
            [0, 1],
            id="priority-gets-the-only-room",
        ),
        pytest.param(
            {"a": {"capacity": {"cpu": 8}}, "b": {"pools": {"p": {"max_runners": 3}}}},
            {"p": {}, "rare": {}},
            [0, 1, 3],
            id="then-the-pool-with-no-other-home",
        ),
        pytest.param(
            {
                "a": {
                    "node_pools": {"n": {"capacity": {GPU: 4}}},
                    "pools": {"p": {"node_pool": "n"}},
                }
            },
            {"p": {"resources": {GPU: 2}}},
            [2],
            id="node-pool",
        ),
        pytest.param(
            {"a": {"capacity": {"cpu": 10**9}}}, {"p": sized("1m")}, [10**12], id="vast-cluster"
        ),
    ],
)
def test_caps(clusters, pools, caps):
    assert list(caps_of(make_fleet(clusters, pools)).values()) == caps


@settings(max_examples=25, deadline=None)
@given(
    st.lists(st.integers(20, 5000), min_size=1, max_size=3),
    st.lists(
        st.tuples(st.integers(1, 16), st.integers(0, 400), st.booleans()), min_size=1, max_size=4
    ),
)
def test_all_caps_hold_together_and_none_could_be_higher(capacities, sizes):
    clusters = {f"c{n}": {"capacity": {"cpu": cpu}} for n, cpu in enumerate(capacities)}
    pools = {
        f"p{n}": sized(cpu, max_runners=most, container_mode="dind" if docker else "none")
        for n, (cpu, most, docker) in enumerate(sizes)
    }
    fleet = make_fleet(clusters, pools)

    def fit(caps):
        used = added(*({c: n * fleet.terms[p][c].size["cpu"], p: n} for (c, p), n in caps.items()))
        return all(used[c] <= fleet.ceilings[c]["cpu"] for c in clusters) and all(
            used[p] <= pools[p]["max_runners"] for p in pools
        )

    caps = caps_of(fleet)

    assert fit(caps)
    assert [home for home, cap in caps.items() if fit(caps | {home: cap + 1})] == []
