"""CSV is written safely for spreadsheets, and files are replaced atomically."""

import csv
import io
import os
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autoscaler.csvio.writing import replacing, unescaped, write_rows
from autoscaler.errors import UserError


def written(*cells):
    write_rows(file := io.StringIO(newline=""), ["head"], [cells])
    _, row = csv.reader(io.StringIO(file.getvalue(), newline=""))
    return row


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@A1", "\tx", "\rx", " =1"])
def test_a_formula_stays_text(text):
    assert written(text) == [f"'{text}"]


def test_numbers_stay_numbers():
    assert written(-1, -0.5, Decimal("-1E+3"), None) == ["-1", "-0.5", "-1000", ""]


@given(st.lists(st.text("'=-\r\n\t\", a"), min_size=1))
def test_the_guard_can_be_undone(cells):
    assert list(map(unescaped, written(*cells))) == cells


def test_a_failure_leaves_the_old_file(tmp_path):
    (path := tmp_path / "out.csv").write_text("old")

    with pytest.raises(ZeroDivisionError), replacing(path) as file:
        file.writelines(str(1 / n) for n in (1, 0))

    assert [p.read_text() for p in tmp_path.iterdir()] == ["old"]


def test_a_link_and_the_mode_survive(tmp_path):
    (real := tmp_path / "real.csv").touch(0o600)
    (link := tmp_path / "link.csv").symlink_to(real)

    with replacing(link) as file:
        file.write("new")

    assert (link.is_symlink(), real.read_text()) == (True, "new")
    assert real.stat().st_mode & 0o777 == 0o600


def test_a_pipe_is_written_in_place(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        with replacing(pipe) as file:
            file.write("new")

        assert reader.read() == "new"


@pytest.mark.parametrize("name", ["", "missing/out.csv"])
def test_a_path_that_cannot_be_written(tmp_path, name):
    with pytest.raises(UserError, match="cannot write"), replacing(tmp_path / name):
        pass


def test_standard_output_keeps_what_comes_before_and_after(capfd):
    os.write(1, b"before ")
    with replacing(Path("/dev/stdout")) as file:
        file.write("rows")
    os.write(1, b" after")

    assert capfd.readouterr().out == "before rows after"
