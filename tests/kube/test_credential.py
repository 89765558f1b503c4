"""The kubeconfig that a cluster's donor sends back is validated."""

import base64
import json
from datetime import UTC, datetime

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding

from autoscaler.errors import UserError
from autoscaler.kube.credential import Credential, read_credential

SERVER, TOKEN = "https://cluster.invalid:6443", "a-made-up-token-of-some-length"


@pytest.fixture(scope="module")
def ca():
    key, day = Ed25519PrivateKey.generate(), datetime(2026, 1, 1, tzinfo=UTC)
    name = x509.Name.from_rfc4514_string("CN=ca")
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, day, day).sign(key, None)
    return base64.b64encode(certificate.public_bytes(Encoding.PEM)).decode()


def written(folder, ca, cluster, user):
    cluster = {"server": SERVER, "certificate-authority-data": ca} | cluster
    config = {"clusters": [{"cluster": cluster}], "users": [{"user": {"token": TOKEN} | user}]}
    (path := folder / "credential.yaml").write_text(json.dumps(config))
    return path


def test_what_a_tool_leaves_unset_is_passed_over(tmp_path, ca):
    path = written(tmp_path, ca, {"insecure-skip-tls-verify": False}, {"exec": None})

    assert read_credential(path) == Credential(SERVER, ca, TOKEN)


@pytest.mark.parametrize(
    ("cluster", "user", "words"),
    [
        ({}, {"exec": {"command": "true"}}, "would run a program"),
        ({}, {"tokenFile": "token"}, "would read a file"),
        ({}, {"novel": "x"}, "has more than token"),
        ({}, {"token": "REDACTED"}, "token is hidden"),
        ({"insecure-skip-tls-verify": True}, {}, "any server pass"),
        ({"server": "http://cluster.invalid"}, {}, "not a plain https URL"),
        ({"certificate-authority-data": "DATA+OMITTED"}, {}, "not base64 of PEM"),
    ],
)
def test_anything_more_or_less_is_refused_and_not_quoted(tmp_path, ca, cluster, user, words):
    with pytest.raises(UserError, match=words) as refusal:
        read_credential(written(tmp_path, ca, cluster, user))

    assert TOKEN not in str(refusal.value)
