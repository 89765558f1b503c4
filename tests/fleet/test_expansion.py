"""Defaults, inheritance, includes and offer rules."""

import json
from decimal import Decimal
from textwrap import dedent

import pytest

from autoscaler.fleet import check_fleet
from autoscaler.manifests import to_yaml

HEAD = "version: 1\ngithub: {url: https://github.com/o}\n"
EVERYWHERE = "clusters: {c: {offers: [{}]}}\n"
ONE_POOL = "pools: {p: {resources: {cpu: 1}}}\n"


@pytest.fixture
def check(tmp_path):
    def check(text, **files):
        for name, content in files.items():
            path = tmp_path / f"{name.replace('__', '/')}.yaml"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(dedent(content).encode())
        return check_fleet((HEAD + dedent(text)).encode(), str(tmp_path / "fleet.yaml"))

    return check


def test_precedence_is_defaults_then_each_parent_then_the_entry(check):
    pools = (
        check(
            EVERYWHERE
            + dedent("""
        defaults:
          pool: {priority: 1, min_idle: 1, max_runners: 1, image: "i:1", resources: {cpu: 1}}
        pools:
          first: {abstract: true, min_idle: 2, max_runners: 2, image: "i:2"}
          second: {abstract: true, max_runners: 3, image: "i:3", resources: {memory: 1Gi}}
          heir: {extends: [first, second], image: "i:4"}
        """)
        )
        .require()
        .pools
    )

    (heir,) = pools.values()
    assert (heir.priority, heir.min_idle, heir.max_runners, heir.image) == (1, 2, 3, "i:4")
    assert heir.resources.keys() == {"cpu", "memory"}


def test_how_lists_merge_and_how_to_take_something_back(check):
    pools = (
        check(
            EVERYWHERE
            + dedent("""
        pools:
          base: {abstract: true, labels: linux, tags: a, tolerations: [{key: a}]}
          parent:
            extends: base
            resources: {cpu: 1, nvidia.com/gpu: 1}
            labels: alias
            scale_set_name: own
            max_runners: 5
            min_idle_schedule: [{min_idle: 1}]
          heir:
            extends: [parent, base]
            resources: {nvidia.com/gpu: null}
            max_runners: null
            tags: [b]
            tolerations: [{key: b}]
            min_idle_schedule: [{min_idle: 2}]
        """)
        )
        .require()
        .pools
    )

    heir = pools["heir"]
    assert pools["parent"].labels == ("linux", "alias")
    assert (heir.labels, heir.scale_set_name) == (("linux",), None)
    assert (heir.tags, [t.key for t in heir.tolerations]) == (("a", "b"), ["a", "b"])
    assert [window.min_idle for window in heir.min_idle_schedule] == [2]
    assert (heir.resources, heir.max_runners) == ({"cpu": 1000}, None)


def test_a_shared_ancestor_comes_before_both_parents_and_null_holds_against_defaults(check):
    text = """
    defaults: {pool: {tags: default, resources: {cpu: 1}}}
    pools:
      base: {abstract: true, trust: any, min_idle: 1}
      secure: {abstract: true, extends: base, trust: owned, tags: null}
      big: {abstract: true, extends: base, min_idle: 2, tags: big}
      heir: {extends: [secure, big], tags: []}
    """
    heir = check(EVERYWHERE + dedent(text)).require().pools["heir"]

    assert (heir.trust, heir.min_idle, heir.tags) == ("owned", 2, ("big",))


def test_a_cluster_can_take_back_inherited_offers_and_node_pools(check):
    text = """
    pools: {p: {resources: {}}, q: {resources: {}}}
    clusters:
      c: {cordoned: true, node_pools: {x: , y: }, pools: {p: , q: }}
      d: {extends: c, exclude: p, node_pools: {x: null}}
    """
    heir = check(text).require().clusters["d"]

    assert (list(heir.pools), list(heir.node_pools), heir.cordoned) == (["q"], ["y"], False)


GPUS = "resources: {nvidia.com/gpu: 1}"


@pytest.mark.parametrize(
    ("head", "pool", "cluster", "words"),
    [
        ("include: '*/*.yaml'", "", "", "leaves out x.yml"),
        ("include: absent/*.yaml", "", "", "fits no file"),
        ("", "", "rates: {cpu: 1}", "rates are ignored"),
        ("", GPUS, "node_pools: {g: {capacity: {nvidia.com/gpu: 8}}}", "escapes"),
        ("", f"{GPUS}, container_mode: kubernetes", "", "'reserve: true'"),
        ("", "runner_pod: {spec: {volumes: [{name: v, hostPath: {}}]}}", "", "hostPath"),
        ("scheduling: {start_timeout: 15}", "", "", "write 15m"),
        ("", "unschedulable_timeout: 5", "", "no time for a new node"),
        ("", "", "arc: {version: 0.13.1}", "Use 0.14 or 0.15"),
        ("", "max_runners: 0", "", "its jobs will wait"),
        ("", "", "weight: 0", "its jobs will wait"),
        ("", "", "pools: {p: {max_runners: 0}}", "its jobs will wait"),
        ("", "image: runner", "", "Pin a version"),
        ("", "min_idle: 9", "capacity: {cpu: 2}", "room for only 2"),
        (
            "",
            "node_selector: {arch: arm}",
            "node_pools: {n: {node_selector: {arch: x86}}}, pools: {p: {node_pool: n}}",
            "arch=arm, and gets x86",
        ),
    ],
)
def test_what_is_probably_not_meant_is_a_warning(check, tmp_path, head, pool, cluster, words):
    (tmp_path / "team").mkdir()
    (tmp_path / "team/x.yml").touch()
    defaults = "defaults: {pool: {resources: {cpu: 1}}, cluster: {offers: [{}]}}"

    report = check(f"{head}\n{defaults}\npools: {{p: {{{pool}}}}}\nclusters: {{c: {{{cluster}}}}}")

    (warning,) = report.problems
    assert (warning.severity, words in str(warning)) == ("warning", True)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("runner_pod: {spec: {containers: [{name: dind}]}}", "runner_pod.spec.initContainers"),
        ("runner_pod: {spec: {containers: [{name: $job}]}}", "job_pod.spec.containers"),
        ("job_pod: {spec: {containers: }}", "not a list"),
        ("runner_pod: {spec: {containers: [{name: runner, env: null}]}}", "not a list"),
        ("runner_pod: {spec: {tolerations: {key: a}}}", "not a list"),
        ("runner_pod: {spec: {resources: {}}}", "uncounted"),
        ("job_pod: {spec: {initContainers: [{name: fs-init, image: a}]}}", "may not override"),
        ("runner_resources: {requests: {cpu: 1}}", "Drop this level"),
    ],
)
def test_an_override_that_would_break_the_pod_is_an_error(check, keys, words):
    pool = f"{{resources: {{}}, container_mode: kubernetes-novolume, {keys}}}"

    (problem,) = check(f"{EVERYWHERE}pools: {{p: {pool}}}").problems

    assert (problem.severity, words in str(problem)) == ("error", True)


def test_inherited_pod_overrides_merge_by_name(check):
    pool = (
        check(
            EVERYWHERE
            + dedent("""
        defaults:
          pool:
            runner_pod:
              spec: {containers: [{name: runner, env: [{name: A, value: 1}], tty: true}]}
        pools:
          p:
            resources: {cpu: 1}
            runner_pod: {spec: {containers: [{name: runner, env: [{name: B, value: 1.10}]}]}}
        """)
        )
        .require()
        .pools["p"]
    )

    env = [{"name": "A", "value": "1"}, {"name": "B", "value": "1.10"}]
    assert pool.runner_pod == {
        "spec": {"containers": [{"name": "runner", "env": env, "tty": True}]}
    }


POOLS = """
defaults: {pool: {resources: {cpu: 1}}, offer: {max_starting: 9}}
pools:
  cpu.1: {}
  cpu.2: {tags: big}
  gpu.1: {tags: gpu}
  gpu.8: {tags: [gpu, big]}
clusters:
  all: {offers: [{}]}
"""


@pytest.mark.parametrize(
    ("cluster", "offered"),
    [
        ("{offers: [{match: cpu.*}]}", "cpu.1 cpu.2"),
        ("{offers: [{match: [cpu.1, '*.8']}]}", "cpu.1 gpu.8"),
        ("{offers: [{tags: [gpu, big]}]}", "gpu.8"),
        ("{offers: [{tags: big}, {tags: gpu, exclude: '*.8'}]}", "cpu.2 gpu.1 gpu.8"),
        ("{offers: [{exclude_tags: [gpu, big]}]}", "cpu.1"),
        ("{extends: all, exclude: gpu.*}", "cpu.1 cpu.2"),
        ("{extends: all, exclude: gpu.*, pools: {gpu.1: }}", "cpu.1 cpu.2 gpu.1"),
    ],
)
def test_which_pools_the_rules_offer(check, cluster, offered):
    fleet = check(f"{POOLS}  c: {cluster}").require()

    assert sorted(fleet.clusters["c"].pools) == offered.split()


def test_a_later_rule_and_then_the_explicit_offer_win_key_by_key(check):
    rules = "[{max_runners: 1, max_starting: 1}, {tags: gpu, max_runners: 2}]"
    fleet = check(
        POOLS + "  c: {offers: " + rules + ", pools: {gpu.8: {max_runners: 3}}}"
    ).require()

    offers = fleet.clusters["c"].pools.values()
    assert [(o.max_runners, o.max_starting) for o in offers] == [(1, 1), (1, 1), (2, 1), (3, 1)]
    assert fleet.clusters["all"].pools["cpu.1"].max_starting == 9


def test_included_files_add_their_entries_and_may_extend_across_files(check, tmp_path):
    fleet = check(
        "include: [teams/*.yaml, none/*.yaml]\npools: {base: {resources: {cpu: 1}}}",
        teams__a="\ufeffpools: {a: {extends: base}}\r\ninclude: sub/c.yaml\r\n",
        teams__sub__c=EVERYWHERE + "include: '*.yaml'",
        teams__none="pools:",
        **{"teams__.a.swap": "not yaml: ["},
    ).require()

    assert list(fleet.clusters["c"].pools) == ["base", "a"]


@pytest.mark.parametrize(
    ("main", "team", "place", "words"),
    [
        (
            "defaults:\n  pool: {min_idel: 1}",
            "pools: {q: {resources: {}}}",
            "fleet.yaml:7: error: defaults.pool.min_idel",
            "'min_idle'",
        ),
        (
            "",
            "pools:\n  t: {abstract: true, resources: {cpu: x}}\n"
            "  u: {extends: t}\n  v: {extends: u}",
            "team.yaml:2: error: pools.t.resources.cpu",
            "not a quantity",
        ),
        ("", "pools: {t: {abstract: true, imag: x}}", "team.yaml:1", "'image'"),
        ("", "pools:\n  q:\n    extends: pp", "team.yaml:3: error: pools.q.extends", "'p'"),
        ("", "pools:\n  q: {extends: r}\n  r: {extends: q}", "team.yaml:3", "in a circle"),
        ("", "\npools: {p: {resources: {}}}", "team.yaml:2", "already defined at"),
        ("", "", "team.yaml:1", "holds no part"),
        ("", "- a", "team.yaml:1", "holds no part"),
        ("", "defaults: {}", "team.yaml:1", "main file"),
        ("", "pools: [", "team.yaml:1", "not valid YAML"),
        ("", "include: absent.yaml", "team.yaml:1", "cannot read"),
        ("", "include: ../outside.yaml", "team.yaml:1", "below it"),
        ("", "clusters:\n  d:\n    offers: [{tags: gpu}]", "team.yaml:3", "no pool has the tag"),
        ("", "clusters:\n  d:\n    offers: [{match: x*}]", "team.yaml:3", "no pool fits"),
        ("", "clusters: {d: {offers: [{match: []}]}}", "team.yaml:1", "is empty"),
        ("", "clusters: {d: {offers: [{match: p, exclude: p}]}}", "team.yaml:1", "selects no"),
        ("", "pools: {b: {abstract: true}}\nclusters: {d: {pools: {b: }}}", ":2", "is abstract"),
        ("", "clusters:\n  d:\n    offers: [{mach: p}]", "team.yaml:3", "'match'"),
        (
            "",
            "clusters:\n  d:\n    node_pools: {gpu: {}}\n    offers:\n      - node_pool: gpus",
            "team.yaml:5: error: clusters.d.offers[0].node_pool",
            "'gpu'",
        ),
        (
            "accounts: {x: {cash_limit_per_month: 1}}",
            "clusters:\n  d:\n    account: x\n    offers:\n      - {}",
            "team.yaml:5",
            "p has no price on d",
        ),
        ("accounts:\n  x: {sponsor: y}", "pools:", "fleet.yaml:7", "neither credit nor cash"),
        ("", "pools:\n  q: {extends: p,\n    reserve: true}", "team.yaml:3", "no job pod"),
        ("", "pools: {q: {extends: p, github_target: labs}}", "team.yaml:1", "github.targets"),
        ("", "pools: {q: {extends: p, scale_set_name: P}}", "team.yaml:1", "same scale set"),
        (
            "",
            "pools: {q: {extends: p, trust: owned}}\nclusters: {d: {extends: c, trust: donated}}",
            "fleet.yaml:4",
            "q is for owned clusters, and d is donated",
        ),
        (
            "",
            "pools:\n  q:\n    extends: p\n    runner_pod: {spec: {containers: [{name: runer}]}}",
            "team.yaml:4",
            "needs an image and resources",
        ),
        (
            "",
            "pools: {q: {extends: p, "
            "job_pod: {spec: {containers: [{name: $job, resources: {}}]}}}}",
            "team.yaml:1",
            "may not override its resources",
        ),
        ("", "pools: {q: {extends: p, runner_pod: {volumes: []}}}", "team.yaml:1", "under 'spec:'"),
    ],
)
def test_one_error_points_at_the_line_that_someone_wrote(check, main, team, place, words):
    (problem,) = check(f"include: team.yaml\n{EVERYWHERE}{ONE_POOL}{main}", team=team).problems

    assert place in str(problem)
    assert words in str(problem)


@pytest.mark.parametrize(
    "key",
    ["extends", "abstract", "offers", "exclude", "node_pools", "rates", "runner_pod", "pools"],
)
@pytest.mark.parametrize(
    "value",
    [5, [[]], [{"tags": {"a": 1}}], {"a": [1]}, {"spec": {"containers": None}}, {"spec": None}],
    ids=str,
)
def test_no_shape_of_value_crashes_the_expansion(check, key, value):
    cluster = json.dumps({"offers": [{}], key: value})

    report = check(f"{ONE_POOL}clusters: {{c: {cluster}, d: {{extends: c}}}}")

    assert (report.fleet is None) == any(p.severity == "error" for p in report.problems)


def test_the_expanded_file_is_a_fleet_file_with_its_prices_written_out(check):
    report = check(
        ONE_POOL
        + "accounts: {x: {grants: [{amount: 1, starts: 2026-01-01, expires: 2027-01-01}]}}\n"
        + "clusters: {c: {account: x, rates: {cpu: 0.10}, offers: [{}], region: 010}}"
    )

    expanded = report.expanded()
    again = check_fleet(to_yaml([expanded]).encode(), "expanded.yaml").require()

    assert expanded["clusters"]["c"]["pools"] == {"p": {"price_per_hour": 0.1}}
    assert again.clusters["c"].pools["p"].price_per_hour == Decimal("0.1")
    assert (again.clusters["c"].region, again.accounts) == ("010", report.fleet.accounts)
