"""A newcomer can tell what a module or a class is for from its first lines."""

import ast

from tests.support.programs import ROOT


def undocumented(path):
    module = ast.parse(path.read_text())
    classes = [n for n in module.body if isinstance(n, ast.ClassDef) and not n.name.startswith("_")]
    return [
        getattr(n, "name", "the module") for n in (module, *classes) if not ast.get_docstring(n)
    ]


def test_every_module_and_public_class_has_a_docstring():
    found = {path: undocumented(path) for path in (ROOT / "autoscaler").rglob("*.py")}

    assert found
    assert {path: names for path, names in found.items() if names} == {}
