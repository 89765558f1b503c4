import json

import pytest

from autoscaler.errors import UserError
from autoscaler.sandbox.github.tokens import Tokens
from autoscaler.service.config.credentials import github_credentials
from autoscaler.service.config.fleet_file import FleetFile
from autoscaler.service.config.settings import Address, Environment
from autoscaler.service.runtime.tasks import background
from tests.support.fleets import fleet_data
from tests.support.harness import FAST
from tests.support.programs import eventually


def content(weight, **sections):
    usual = {"hub": {"url": "https://ci.example.com"}}
    return json.dumps(fleet_data({"a": {"weight": weight}}, **usual | sections))


def publish(folder, version, text):
    """As the kubelet updates a mounted ConfigMap."""
    (folder / version).mkdir()
    (folder / version / "fleet.yaml").write_text(text)
    (folder / "..data_tmp").symlink_to(version)
    (folder / "..data_tmp").rename(folder / "..data")


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ("{", "not valid YAML"),
        ("", "holds no fleet"),
        (content(-1), "negative"),
        (content(2, hub=None), "no hub.url"),
        (content(2, github={"url": "https://github.com/other"}), "restart"),
    ],
)
async def test_a_configmap_is_followed_and_a_bad_version_is_not(tmp_path, bad, words):
    publish(tmp_path, "v1", content(1))
    (tmp_path / "fleet.yaml").symlink_to("..data/fleet.yaml")
    source = FleetFile(tmp_path / "fleet.yaml", needs_hub=True)
    async with background({"watch": lambda: source.watch(FAST)}):
        publish(tmp_path, "v2", bad)
        assert words in await eventually(lambda: source.problem)
        assert source.fleet.clusters["a"].weight == 1

        publish(tmp_path, "v3", content(3))
        await eventually(lambda: source.fleet.clusters["a"].weight == 3)
        assert source.problem is None


async def test_a_file_that_vanishes_and_returns_unchanged_is_good_again(tmp_path):
    path = tmp_path / "fleet.yaml"
    path.write_text(content(1))
    source = FleetFile(path, needs_hub=True)
    async with background({"watch": lambda: source.watch(FAST)}):
        path.unlink()
        assert "cannot read" in await eventually(lambda: source.problem)
        path.write_text(content(1))
        await eventually(lambda: source.problem is None)


@pytest.mark.parametrize(
    "saved", [b"s3cret", b"\xef\xbb\xbfs3cret\r\n", "s3cret\n".encode("utf-16")]
)
def test_a_secret_file_as_editors_save_it(tmp_path, saved):
    (tmp_path / "secret").write_bytes(saved)
    variables = {"AUTOSCALER_WEBHOOK_SECRET_FILE": str(tmp_path / "secret")}
    variables["AUTOSCALER_WEBHOOK_SECRET_PREVIOUS"] = "old"

    assert Environment(variables).webhook_secrets() == ("s3cret", "old")


def test_a_private_key_may_have_escaped_newlines():
    app = Tokens().app
    variables = {"APP_ID": "1", "APP_PRIVATE_KEY": app.private_key.replace("\n", "\\n")}

    assert github_credentials(_github(variables)).private_key == app.private_key


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({}, "no GitHub credentials"),
        ({"TOKEN": "hunter2", "APP_ID": "1"}, "Keep one"),
        ({"TOKEN": "hunter2\nmore"}, "more than a token"),
        ({"TOKEN": "hunter2", "TOKEN_FILE": "x"}, "Unset one"),
        ({"TOKEN_FILE": "hunter2"}, "cannot read"),
        ({"APP_ID": "1", "APP_PRIVATE_KEY": "hunter2"}, "not an RSA key"),
    ],
)
def test_bad_credentials_are_named_and_never_echoed(variables, words):
    with pytest.raises(UserError, match=words) as raised:
        github_credentials(_github(variables))

    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("text", "url"), [("[::1]:80", "http://[::1]:80"), (":80", "http://0.0.0.0:80")]
)
def test_addresses(text, url):
    assert Address.parse(text, "--listen").url == url


def _github(variables):
    return Environment({f"AUTOSCALER_GITHUB_{name}": value for name, value in variables.items()})


def test_a_target_has_its_own_credentials_or_the_main_app_in_its_own_installation():
    app = Tokens().app
    environment = Environment(
        {
            "AUTOSCALER_GITHUB_APP_ID": "1",
            "AUTOSCALER_GITHUB_APP_PRIVATE_KEY": app.private_key,
            "AUTOSCALER_GITHUB_APP_INSTALLATION_ID": "5",
            "AUTOSCALER_TARGET_MY_LABS_GITHUB_TOKEN": "own",
            "AUTOSCALER_TARGET_MY_LABS_WEBHOOK_SECRET": "hook",
        }
    )

    assert github_credentials(environment).installation_id == 5
    assert github_credentials(environment, "other").installation_id is None
    assert github_credentials(environment, "my-labs").token == "own"
    assert environment.webhook_secrets("my-labs") == ("hook",)


async def test_included_files_are_followed_as_they_come_change_and_go(tmp_path):
    (tmp_path / "fleet.yaml").write_text(content(1, include="sponsors/*.yaml"))
    source, extra = FleetFile(tmp_path / "fleet.yaml", needs_hub=True), tmp_path / "sponsors/b.yaml"
    async with background({"watch": lambda: source.watch(FAST)}):
        extra.parent.mkdir()
        extra.write_text("clusters: {b: {extends: a}}")
        await eventually(lambda: "b" in source.fleet.clusters)
        extra.write_text("clusters: {b: {extends: c}}")
        assert "b.yaml:1" in await eventually(lambda: source.problem)
        extra.unlink()
        await eventually(lambda: "b" not in source.fleet.clusters)
