"""The YAML writer for manifests."""

import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from autoscaler.manifests import to_yaml
from tests.support.programs import program

AWKWARD = [
    *["on", "No", "y", "null", "~", "", " ", "1", "1e3", "1.5e3", "0o17", "0x1F", "1_000", "1:30"],
    *["2026-01-01", "=", "a: b", "a #b", "- a", "*a", "{{ a }}", "---", "...", "it's", '"', "é😀"],
    *["a\n", "a\nb", "a\n\n", "\na", " a\nb", "a\n b \n\n\tc\n", "a\n ", "a\r\nb", "a\n---\nb\n"],
    *["yes\n", "a\x85b", "a\u2028b", "\ufeffa", "a\tb", "\x1b[0m", "word " * 300],
]
TEXT = st.sampled_from(AWKWARD) | st.text() | st.text(" \t\n#:-'a")
SCALARS = TEXT | st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False)
DATA = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=6
)


@given(st.dictionaries(TEXT, DATA, max_size=4))
def test_any_data_is_read_back(data):
    assert list(YAML(typ="safe", pure=True).load_all(to_yaml([data, data]))) == [data, data]


def test_kubernetes_reads_text_as_text():
    spec = {"list": AWKWARD, "keys": {text: [{text: text}] for text in AWKWARD}}
    item = {"apiVersion": "a/v1", "kind": "A", "metadata": {"name": "a"}, "spec": spec}
    command = [program("kubectl"), "label", "--local", "-f", "-", "a=b", "--output=json"]

    read = subprocess.check_output(command, input=to_yaml([item]).encode())

    assert json.loads(read)["spec"] == spec


@pytest.mark.parametrize(
    ("data", "text"),
    [
        ({"a": [{"b": 1, "c": [[2, 3]]}]}, "a:\n- b: 1\n  c:\n  - - 2\n    - 3\n"),
        ({"a": {"b": {}, "c": [], "d": None}}, "a:\n  b: {}\n  c: []\n  d: null\n"),
        ({"a": "b\n\nc\n", "d": ("e\nf",)}, "a: |\n  b\n\n  c\nd:\n- |-\n  e\n  f\n"),
    ],
)
def test_the_layout_is_kubectls(data, text):
    assert to_yaml([data]) == f"---\n{text}"
