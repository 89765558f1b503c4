"""The kinds of input that `autoscaler import` reads."""

import json
from contextlib import suppress
from copy import deepcopy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from autoscaler.errors import UserError
from autoscaler.manifests import to_yaml
from autoscaler.migration.importing import STDIN, InputFile, import_fleet
from tests.migration.importing.stock import imported, pod_of, said, values
from tests.support.programs import ROOT

EXAMPLE = ROOT / "examples/stock-arc"
TEXT = (EXAMPLE / "aws-east.yml").read_text()
LISTED = YAML(typ="safe").load(TEXT)


def read(content, file="f.yaml"):
    return import_fleet([InputFile("a", file, content)])


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(TEXT.replace("\n", "\r\n").encode("utf-8-sig"), id="notepad"),
        pytest.param(TEXT.replace("\n", "\r\n").encode("utf-16"), id="powershell"),
        pytest.param(f"%YAML 1.1\n---\n{TEXT}...\n".encode(), id="directive"),
        pytest.param(TEXT.replace("privileged: true", "privileged: yes").encode(), id="yaml-1.1"),
        pytest.param(TEXT.replace("Seconds: 5", "Seconds: '5'").encode(), id="quoted-number"),
        pytest.param(json.dumps(LISTED, indent="\t").encode(), id="json"),
        pytest.param(("---\n# none\n" + to_yaml(LISTED["items"])).encode(), id="documents"),
    ],
)
def test_however_it_is_saved(content):
    assert read(content).text == read(TEXT.encode()).text


@pytest.mark.parametrize(
    "document",
    [
        {"USER-SUPPLIED VALUES": None} | values(),
        {"gha-runner-scale-set": values()},
        {"kind": "HelmRelease", "spec": {"releaseName": "linux", "values": values(None)}},
        {
            "kind": "Application",
            "metadata": {"name": "linux"},
            "spec": {"sources": [{"helm": {"values": to_yaml([values(None)])}}]},
        },
    ],
)
def test_wherever_the_values_are(document):
    assert imported(a=[document]).text == imported(a=[values()]).text


def test_a_name_that_is_guessed_is_reported_and_one_that_cannot_be_is_refused():
    content = json.dumps(values(None)).encode()

    result = read(content, "sets/large/values.yaml")

    assert (list(result.pools), "guessed" in said(result, "to_do")) == (["large"], True)
    with pytest.raises(UserError, match="no runnerScaleSetName"):
        read(content, STDIN)


@pytest.mark.parametrize(
    ("document", "words"),
    [
        (values("x", spec={"nodeSelector": {"kubernetes.io/os": "windows"}}), "only Linux"),
        (values("x", githubConfigUrl="https://ghes.example/org"), "one GitHub host"),
        (values("x", githubConfigUrl=""), "githubConfigUrl"),
        (values("x", maxRunners="many"), "'maxRunners' is not a whole number"),
        (values("x", {"name": "main"}), "no container is called 'runner'"),
        (values("x", {"resources": {"limits": {"memory": "8GB"}}}), "Did you mean 8Gi?"),
        (values("x", {"resources": "big"}), "resources"),
        (values("x", {"env": "A=b"}), "'env' is not a list"),
        (values("x", containerMode={"type": "docker"}), "container_mode"),
        (values("x", scaleSetLabels=["a,b"]), "one label"),
        (values(), "A second definition"),
        ({"kind": "RunnerDeployment", "metadata": {"name": "old"}}, "older mode"),
    ],
)
def test_one_that_cannot_be_imported_is_listed_and_the_rest_is(document, words):
    result = imported(a=[values(), document])

    assert (list(result.pools), words in said(result, "left_out")) == (["linux"], True)


def test_each_setting_that_is_dropped_is_listed():
    dropped = ("proxy", "githubServerTLS", "keyVault", "listenerMetrics", "resourceMeta", "novel")
    mode = {"type": "kubernetes", "kubernetesModeAdditionalRoleRules": [{}]}

    result = imported(a=[values(containerMode=mode, **{key: {"a": "b"} for key in dropped})])

    listed = [note.message.split("'")[1] for note in result.notes if note.kind == "left_out"]
    assert listed == [*dropped, "kubernetesModeAdditionalRoleRules"]


def test_values_without_a_pod_get_the_charts():
    result = imported(a=[values(template=None)])

    assert pod_of(result)["spec"]["containers"][0]["command"] == ["/home/runner/run.sh"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "no scale set to import"),
        (b"a: b\n---\nc: d\n---\ne:\n\t- f\n", "f.yaml:6: .*tabs"),
        (b"a: 1\na: 2\n", "f.yaml:2: .*duplicate"),
        (b"\xff\x00\x01", "not UTF-8"),
        (b'{"a":' * 99 + b"1" + b"}" * 99, "nested"),
    ],
)
def test_a_file_that_is_of_no_use_is_refused(content, words):
    with pytest.raises(UserError, match=words):
        read(content)


def places(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from places(value[key])


SAMPLES = [*LISTED["items"], *YAML(typ="safe").load_all(EXAMPLE / "gcp-central/linux.gpu.yml")]


@settings(max_examples=30, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from([None, "", "x", -1, True, [], ["x"], {}, {"x": 1}]))
def test_a_value_of_the_wrong_shape_never_crashes_it(where, value):
    samples = deepcopy(SAMPLES)
    spots = list(places(samples))
    parent, key = spots[where % len(spots)]
    parent[key] = value

    with suppress(UserError):
        assert imported(a=samples).pools


CHART = {"chart": "gha-runner-scale-set"}
LAYERED = {"valuesObject": values("other"), "parameters": [{"name": "maxRunners", "value": "3"}]}


@pytest.mark.parametrize(
    ("kind", "spec", "words"),
    [
        ("Application", {"source": {"helm": LAYERED}}, "'parameters'"),
        ("Application", {"source": CHART | {"helm": {"valueFiles": ["v.yaml"]}}}, "The whole"),
        ("ApplicationSet", {"template": {"spec": {"source": {"helm": LAYERED}}}}, "The whole"),
        ("HelmRelease", {"values": values("other"), "valuesFrom": [{"name": "v"}]}, "'valuesFrom'"),
        ("HelmRelease", {"chart": {"spec": CHART}}, "The whole"),
    ],
)
def test_values_that_are_not_inline_are_reported(kind, spec, words):
    result = imported(a=[values(), {"kind": kind, "metadata": {"name": "app"}, "spec": spec}])

    assert words in said(result, "left_out")
    assert "a/app" in said(result, "left_out")


def test_flux_puts_the_target_namespace_into_the_label():
    spec = {"targetNamespace": "ci", "values": values(None)}

    result = imported(a=[{"kind": "HelmRelease", "metadata": {"name": "linux"}, "spec": spec}])

    assert list(result.fleet.pools) == ["ci-linux"]


@pytest.mark.parametrize(("tag", "follows"), [("latest", True), ("2.336.0", False)])
def test_latest_becomes_a_pool_that_follows_releases_and_a_pin_is_remarked_on(tag, follows):
    result = imported(a=[values(runner={"image": f"ghcr.io/actions/actions-runner:{tag}"})])

    assert result.fleet.pools["linux"].follows_releases == follows
    assert ("Remove 'image'" in said(result, "to_do")) != follows


@pytest.mark.parametrize(("version", "kept"), [("0.15.1", "0.15.1"), ("0.13.1", "0.14.2")])
def test_a_supported_version_of_arc_is_kept(version, kept):
    metadata = {"name": "linux", "labels": {"app.kubernetes.io/version": version}}

    result = imported(a=[{"kind": "AutoscalingRunnerSet", "metadata": metadata, "spec": values()}])

    assert result.fleet.clusters["a"].arc.version == kept
    assert ("Move from ARC" in said(result, "to_do")) == (version != kept)


def test_a_private_ca_and_a_proxy_are_pointed_to_their_keys():
    advice = said(imported(a=[values(proxy={"a": "b"}, githubServerTLS={"a": "b"})]), "left_out")

    for words in ("network.proxy", "network.ca_certificates", "RUNNER_UPDATE_CA_CERTS"):
        assert words in advice
