"""Which imported scale sets merge into one pool."""

import pytest

from tests.migration.importing.stock import URL, imported, leaves, pod_of, said, values

ARM = {"nodeSelector": {"kubernetes.io/arch": "arm64"}}


def env(**variables):
    return {"env": [{"name": name, "value": value} for name, value in variables.items()]}


@pytest.mark.parametrize(
    ("one", "other", "prefixes", "merges"),
    [
        (values("linux"), values("LINUX", env(A="b")), None, True),
        (values("linux"), values("lf.linux", spec={"nodeSelector": {"a": "b"}}), None, True),
        (values("mt-l-x86"), values("lf-l-x86"), None, True),
        (values("linux"), values("lf.linux", env(A="b")), None, False),
        (values("linux"), values("lf.linux", env(A="b")), ["lf."], True),
        (values("linux"), values("lf.linux", spec=ARM), None, False),
        (values("linux"), values("lf.linux"), [""], False),
        (values("linux"), values("gpu.linux"), None, False),
        (values("linux"), values("prod-linux"), None, False),
        (values("linux"), values("release-linux"), None, False),
        (values("web-runner"), values("api-runner"), None, False),
        (values("linux"), values("linux", {"image": "other:1"}), None, False),
        (values("linux"), values("linux", scaleSetLabels=["on-gcp"]), None, False),
        (values("linux"), values("linux", githubConfigUrl=f"{URL}-labs"), None, False),
    ],
)
def test_what_is_one_pool_and_every_label_keeps_its_pod(one, other, prefixes, merges):
    result = imported(prefixes, a=[one], b=[other])

    assert len(result.pools) == (1 if merges else 2)
    for cluster, given in (("a", one), ("b", other)):
        (pool,) = result.fleet.clusters[cluster].pools
        assert pool in result.fleet.pools_serving([given["runnerScaleSetName"]])
        assert result.fleet.target_of(pool).url.url == given["githubConfigUrl"]
        ours = leaves(pod_of(result, pool, cluster)["spec"])
        assert leaves(given["template"]["spec"]).items() <= ours.items()


def test_what_one_cluster_has_does_not_reach_the_other_and_order_is_kept():
    def given(cloud, *starters):
        containers = [{"name": name, "image": "i:1"} for name in starters]
        runner = env(CLOUD=cloud, CACHE="$(CLOUD).example", SAME="1", **{cloud: "1"})
        return [values(runner=runner, spec={"initContainers": containers})]

    result = imported(a=given("A", "first", "second"), b=given("B", "second", "first"))

    spec = pod_of(result, cluster="b")["spec"]
    assert [e["name"] for e in spec["containers"][0]["env"]] == ["SAME", "CLOUD", "CACHE", "B"]
    assert [c["name"] for c in spec["initContainers"]] == ["second", "first"]


def test_caps_add_up_on_a_cluster_and_warm_runners_in_the_fleet():
    result = imported(
        a=[values("linux", maxRunners=5, minRunners=1), values("lf.linux", maxRunners=7)],
        b=[values("linux", maxRunners=5, minRunners=2), values("lf.linux")],
    )

    caps = [terms.offer.max_runners for terms in result.fleet.terms["linux"].values()]
    assert (caps, result.fleet.pools["linux"].min_idle) == ([12, None], 3)


def test_a_restricted_groups_pools_do_not_join_the_others():
    def on(cloud):
        names = {"linux": cloud, "large": cloud, "lf.linux": f"{cloud}-release"}
        return [values(name, runnerGroup=group) for name, group in names.items()]

    result = imported(a=on("aws"), b=on("gcp"))

    groups = {pool: result.fleet.scale_set_of(pool).runner_group for pool in result.pools}
    assert groups == {"large": "multicloud", "linux": "multicloud"} | {
        "lf.linux": "multicloud-aws-release"
    }
    assert "with the access of: aws-release, gcp-release." in said(result, "to_do")


@pytest.mark.parametrize(
    ("keys", "address"),
    [
        ({"runnerGroup": "MultiCloud"}, ("multicloud-2", "linux")),
        ({"githubConfigUrl": f"{URL}/repository"}, ("Default", "linux-2")),
    ],
)
def test_a_pool_is_never_the_stock_scale_set_itself(keys, address):
    fleet = imported(a=[values(**keys)]).fleet

    assert (fleet.scale_set_of("linux")[1:], fleet.pools_serving(["linux"])) == (address, ["linux"])
