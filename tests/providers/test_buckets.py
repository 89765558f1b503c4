"""Signed bucket URLs, checked against each cloud's specification. No cloud is called."""

import base64
import hashlib
import hmac
import json
import time
from datetime import datetime
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from autoscaler.errors import UserError
from autoscaler.fleet import FleetError
from autoscaler.fleet.schema.artifacts import Bucket
from autoscaler.providers.buckets import Signer
from tests.support.fleets import make_fleet

AZURE = {"url": "az://artifacts", "endpoint": "https://ciwest.blob.core.windows.net"}


async def signed(bucket, variables, method):
    signer = Signer(Bucket(**bucket), "X_", variables.get)
    url = urlsplit(await signer.url(method, "run-1/copy/0"))
    return url, dict(parse_qsl(url.query)), signer


@pytest.mark.parametrize("method", ["GET", "PUT"])
async def test_googles_v4_signature(method):
    key = rsa.generate_private_key(65537, 2048)
    layout = serialization.PrivateFormat.PKCS8
    pem = key.private_bytes(serialization.Encoding.PEM, layout, serialization.NoEncryption())
    email = "ci@example.iam.gserviceaccount.com"
    account = json.dumps(
        {"private_key": pem.decode(), "private_key_id": "1", "client_email": email}
    )

    url, query, _ = await signed(
        {"url": "gs://ci-eu/pre"}, {"SERVICE_ACCOUNT_KEY": account}, method
    )

    signature, date = bytes.fromhex(query.pop("X-Goog-Signature")), query["X-Goog-Date"]
    scope = f"{date[:8]}/auto/storage/goog4_request"
    assert query == {
        "X-Goog-Algorithm": "GOOG4-RSA-SHA256",
        "X-Goog-Credential": f"{email}/{scope}",
        "X-Goog-Date": date,
        "X-Goog-Expires": "600",
        "X-Goog-SignedHeaders": "host",
    }
    assert (url.scheme, url.netloc) == ("https", "storage.googleapis.com")
    assert unquote(url.path) == "/ci-eu/pre/run-1/copy/0"
    canonical_query = "&".join(f"{k}={quote(v, safe='')}" for k, v in sorted(query.items()))
    path = quote(unquote(url.path))
    request = f"{method}\n{path}\n{canonical_query}\nhost:{url.netloc}\n\nhost\nUNSIGNED-PAYLOAD"
    text = f"GOOG4-RSA-SHA256\n{date}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
    key.public_key().verify(signature, text.encode(), padding.PKCS1v15(), hashes.SHA256())


@pytest.mark.parametrize(("method", "rights"), [("GET", "r"), ("PUT", "w")])
async def test_azures_service_signature(method, rights):
    key = b"k" * 64

    url, query, signer = await signed(
        AZURE, {"ACCOUNT_KEY": base64.b64encode(key).decode()}, method
    )

    assert url.geturl().startswith(f"{AZURE['endpoint']}/artifacts/run-1/copy/0?")
    assert (query["sp"], query["sr"], query["sv"] >= "2020-12-06") == (rights, "b", True)
    assert 0 < datetime.fromisoformat(query["se"]).timestamp() - time.time() <= 600
    fields = query | {"resource": f"/blob/ciwest{url.path}"}
    order = "sp st se resource si sip spr sv sr snapshot ses rscc rscd rsce rscl rsct"
    text = "\n".join(fields.get(name, "") for name in order.split())
    assert base64.b64decode(query["sig"]) == hmac.digest(key, text.encode(), "sha256")
    assert signer.put_headers == {"x-ms-blob-type": "BlockBlob"}


async def test_a_bucket_at_aws_is_addressed_in_its_region():
    keys = {"ACCESS_KEY_ID": "id", "SECRET_ACCESS_KEY": "secret"}

    url, query, _ = await signed({"url": "s3://ci", "region": "eu-west-1"}, keys, "GET")

    assert (url.netloc, url.path) == ("s3.eu-west-1.amazonaws.com", "/ci/run-1/copy/0")
    assert "/eu-west-1/s3/" in query["X-Amz-Credential"]


async def test_the_services_own_session_stays_out_of_a_buckets_urls(monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
        monkeypatch.setenv(name, "hunter2")
    keys = {"ACCESS_KEY_ID": "id", "SECRET_ACCESS_KEY": "secret"}

    url, query, _ = await signed({"url": "s3://ci", "region": "eu-west-1"}, keys, "GET")

    assert "hunter2" not in url.geturl()
    assert query["X-Amz-Credential"].startswith("id/")


@pytest.mark.parametrize(
    ("bucket", "variables", "words"),
    [
        ({"url": "s3://ci", "region": "r"}, {"ACCESS_KEY_ID": "id"}, "X_SECRET_ACCESS_KEY"),
        (AZURE, {}, "X_ACCOUNT_KEY, or X_TENANT_ID"),
        ({"url": "gs://ci"}, {"SERVICE_ACCOUNT_KEY": '"hunter2"'}, "cannot be read"),
        (AZURE, {"ACCOUNT_KEY": "hunter2!"}, "cannot be read"),
    ],
)
def test_bad_credentials_are_named_and_not_quoted(bucket, variables, words):
    with pytest.raises(UserError, match=words) as raised:
        Signer(Bucket(**bucket), "X_", variables.get)

    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("bucket", "words"),
    [
        ({"url": "https://ci.s3.amazonaws.com"}, "s3://NAME"),
        ({"url": "s3://ci/../x", "region": "r"}, "s3://NAME"),
        ({"url": "s3://ci"}, "needs a region"),
        ({"url": "s3://ci", "endpoint": "http://storage.example.com"}, "https"),
        ({"url": "az://ci"}, "storage account"),
    ],
)
def test_a_bad_bucket_is_explained(bucket, words):
    with pytest.raises(FleetError, match=words):
        make_fleet(artifacts={"buckets": {"a": bucket}})


def test_the_nearest_bucket_is_its_own_and_then_its_clouds():
    clusters = {n: {"provider": p} for n, p in (("g", "gcp"), ("e", "aws"), ("w", "aws"))}
    clusters |= {"e2": {"provider": "aws", "bucket": "e"}, "lab": {}}
    fleet = make_fleet(clusters, artifacts={"buckets": {n: {"url": "gs://ci"} for n in "gew"}})

    assert ["".join(fleet.buckets_near(n)) for n in ("w", "e2", "lab")] == ["weg", "ewg", "gew"]
    with pytest.raises(FleetError, match="no bucket is called 'typo'"):
        make_fleet({"a": {"bucket": "typo"}})
