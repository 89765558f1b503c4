"""The `byo` module under real OpenTofu, on typical kubeconfigs. It makes no network call."""

import base64
import json
import shutil

import pytest

from autoscaler import UserError
from autoscaler.manifests import to_yaml
from autoscaler.providers.byo import Byo
from autoscaler.providers.sites import site_of
from tests.support.fleets import make_fleet
from tests.support.tofu import run

CA = "-----BEGIN CERTIFICATE-----\nQUJD\n-----END CERTIFICATE-----\n"
CA_DATA = base64.b64encode(CA.encode()).decode()
SECRET = "the-administrators-token"
SERVER = "https://lab.example.com:6443"


def kubeconfig(name="lab", **cluster):
    entry = {"server": SERVER, "certificate-authority-data": CA_DATA}
    entry |= {key.replace("_", "-"): value for key, value in cluster.items()}
    return {
        "contexts": [{"name": name, "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": entry}],
        "users": [{"name": "u", "user": {"token": SECRET}}],
    }


def module_of(**settings):
    return Byo().cluster(site_of(make_fleet({"lab": {"infra": {"settings": settings}}}), "lab"))


@pytest.fixture
def apply(tmp_path, monkeypatch):
    """Takes the files that KUBECONFIG lists, by relative paths. None is one that is missing."""

    def apply(*files):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("KUBECONFIG", ":".join(f"{n}.yaml" for n in range(len(files))))
        for n, file in enumerate(files):
            if file is not None:
                text = file if isinstance(file, str) else to_yaml([file])
                (tmp_path / f"{n}.yaml").write_bytes(text.encode())
        module = module_of()
        folder = shutil.copytree(module.folder, tmp_path / "module")
        (folder / "terraform.tfvars.json").write_text(json.dumps(module.variables))
        run("tofu", folder, "apply", "-auto-approve", "-no-color")
        state = (folder / "terraform.tfstate").read_text()
        assert SECRET not in state
        return {name: output["value"] for name, output in json.loads(state)["outputs"].items()}

    return apply


@pytest.mark.parametrize(
    "files",
    [
        pytest.param([kubeconfig()], id="plain"),
        pytest.param(
            ["\ufeff# mine\r\n" + to_yaml([kubeconfig()]).replace("\n", "\r\n")], id="windows"
        ),
        pytest.param([json.dumps(kubeconfig(), indent="\t")], id="json-with-tabs"),
        pytest.param([None, "", "# none\n", {"contexts": None}, kubeconfig()], id="empty-ones"),
        pytest.param([kubeconfig(), kubeconfig(server="https://other")], id="first-wins"),
        pytest.param([{key: value} for key, value in kubeconfig().items()], id="split"),
    ],
)
def test_it_finds_what_kubectl_would(apply, files):
    outputs = apply(*files)

    assert (outputs["endpoint"], outputs["ca_certificate"]) == (SERVER, CA)


@pytest.mark.parametrize("absolute", [True, False])
def test_of_an_authoritys_file_it_takes_only_the_certificates(apply, tmp_path, absolute):
    key = f"-----BEGIN PRIVATE KEY-----\n{SECRET}\n-----END PRIVATE KEY-----\n"
    (file := tmp_path / "ca.pem").write_text(CA + key + CA, newline="\r\n")
    path = str(file) if absolute else file.name

    outputs = apply(kubeconfig(certificate_authority=path, certificate_authority_data=None))

    assert outputs["ca_certificate"] == CA + CA


@pytest.mark.parametrize(
    ("file", "words"),
    [
        (None, "There is no kubeconfig at"),
        (f"users: [{SECRET}\n  }}", "0.yaml cannot be read as a kubeconfig"),
        (kubeconfig("prod"), "Set the cluster's 'context' to one of: prod."),
        (kubeconfig() | {"clusters": []}, "names a cluster that the kubeconfig lacks"),
        (kubeconfig(server=f"https://me:{SECRET}@lab"), "is not a plain https URL"),
        (kubeconfig(insecure_skip_tls_verify=True), "has insecure-skip-tls-verify"),
        (kubeconfig(certificate_authority_data="DATA+OMITTED"), "holds no PEM certificate"),
    ],
    ids=["missing", "malformed", "context", "cluster", "server", "insecure", "authority"],
)
def test_each_mistake_has_one_error_that_quotes_no_credential(apply, file, words):
    with pytest.raises(AssertionError) as failure:
        apply(file)

    said = " ".join(str(failure.value).partition("\nassert")[0].split())
    assert words in said
    assert said.count("Error:") == 1
    assert SECRET not in said


def test_a_cluster_may_have_a_kubeconfig_of_its_own(monkeypatch):
    monkeypatch.setenv("KUBECONFIG", "")

    assert module_of().variables["config_paths"] == ["~/.kube/config"]
    assert module_of(kubeconfig="~/lab.yaml").variables["config_paths"] == ["~/lab.yaml"]
    with pytest.raises(UserError, match=r"infra\.settings\.kubeconfig: is not a path"):
        module_of(kubeconfig=["a"])
