"""The OpenTofu wrapper, against a `tofu` that is a shell script."""

import os

import pytest

from autoscaler.errors import UserError
from autoscaler.infra import tofu as runner
from autoscaler.infra.tofu import LayerError, StoppedError, Tofu

CALLS = {
    "check_version": lambda tofu, at: tofu.check_version(at),
    "interface": lambda tofu, at: tofu.interface(at, at),
    "init": lambda tofu, at: tofu.init(at),
    "pull": lambda tofu, at: tofu.pull(at),
    "push": lambda tofu, at: tofu.push(at, {"more than a pipe holds": "x" * 1_000_000}),
    "plan": lambda tofu, at: tofu.plan(at, "variables", "plan", destroy=False),
    "saved_plan": lambda tofu, at: tofu.saved_plan(at, "plan"),
    "apply": lambda tofu, at: tofu.apply(at, "plan", print),
}


@pytest.fixture
def scripted(tmp_path, monkeypatch):
    def make(script, deadline=60):
        (tmp_path / "tofu").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "tofu").chmod(0o700)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.defpath}")
        return Tofu(deadline, {})

    return make


def test_no_call_is_left_out_below():
    public = {name for name in vars(Tofu) if not name.startswith("_")}

    assert public - {"conceal", "interrupt"} == CALLS.keys()


@pytest.mark.timeout(30)
@pytest.mark.parametrize("call", CALLS)
def test_every_call_ends_though_tofu_and_its_child_are_deaf(scripted, call, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "GRACE_SECONDS", 0.1)
    tofu = scripted("trap '' INT; sleep 60 & wait", deadline=0.1)

    with pytest.raises(LayerError, match=r"was stopped after 0\.1 s"):
        CALLS[call](tofu, tmp_path)


def test_nothing_starts_after_an_interrupt(scripted, tmp_path):
    tofu = scripted("touch started")
    tofu.interrupt()

    with pytest.raises(StoppedError):
        tofu.init(tmp_path)
    assert not (tmp_path / "started").exists()


def test_secrets_reach_neither_tofu_nor_any_output(scripted, tmp_path, monkeypatch, caplog):
    caplog.set_level("DEBUG")
    monkeypatch.setenv("AUTOSCALER_WEBHOOK_SECRET", "s3cret-of-ours")
    monkeypatch.setenv("TF_LOG", "trace")
    tofu, lines = (
        scripted('echo "$AUTOSCALER_WEBHOOK_SECRET$TF_LOG"s3cret; echo s3cret >&2; exit 1'),
        [],
    )
    tofu.conceal(["s3cret"])

    with pytest.raises(LayerError) as raised:
        tofu.apply(tmp_path, "plan", lines.append)

    assert [*lines, str(raised.value)] == ["(sensitive value)"] * 2
    assert "s3cret" not in caplog.text


def test_an_old_tofu_is_refused(scripted, tmp_path):
    tofu = scripted("""echo '{"terraform_version": "1.9.4"}'""")

    with pytest.raises(UserError, match=r"1\.9\.4 is too old"):
        tofu.check_version(tmp_path)
