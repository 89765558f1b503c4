"""Log lines hold no secrets, and cannot be forged."""

import subprocess
import sys

import pytest

from autoscaler.telemetry.logs import conceal, redact

CRASH = """
import logging, sys
from autoscaler.telemetry.logs import conceal, configure_logs

configure_logs(logging.INFO)
conceal(secret := sys.argv[1])
logging.getLogger("library").error("%s and %r", secret, secret)
try:
    raise ValueError(secret)
except ValueError:
    logging.getLogger("autoscaler").exception("handled")
    raise RuntimeError(secret)
"""


def test_a_known_secret_reaches_no_line_and_no_traceback():
    command = [sys.executable, "-c", CRASH, "first-hush\\line\nsecond-hush-line"]
    log = subprocess.run(command, capture_output=True, text=True, timeout=60).stderr

    assert "hush" not in log
    assert "ValueError: [redacted]" in log
    assert "RuntimeError: [redacted]" in log


@pytest.mark.parametrize(
    "text",
    [
        "redis://:hush@host:6379/0",
        "rediss://user:hush@hush@host",
        f"'Authorization': 'Bearer {'hush' * 5}'",
        f"token ghs_{'hush' * 9}",
        f"token agw_{'hush' * 9}",
        f"eyJ{'hush' * 9}.hush.hush",
        "-----BEGIN RSA PRIVATE KEY-----\nhush\nhush\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_secret_is_known_by_its_shape(text):
    assert "hush" not in redact(text)


def test_ordinary_lines_are_left_alone():
    line = "placed cpu-a-bcdfghjk on https://10.0.0.1:6443/api for ci@example.com"

    assert redact(line) == line


def test_knowing_one_key_does_not_unmask_another():
    pem = "-----BEGIN EC PRIVATE KEY-----\n{}\n-----END EC PRIVATE KEY-----".format
    conceal(pem("the known one"))

    assert "hush" not in redact(pem("hush"))
