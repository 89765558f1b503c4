"""Reads the generated Grafana dashboards and provisioning files that ship with the package."""

from pathlib import Path

_IN_THE_WHEEL = Path(__file__).with_name("grafana")
_IN_A_CHECKOUT = Path(__file__).parents[2] / "dashboards"


def grafana_files() -> dict[str, str]:
    """Each file's text, by its path under `json/` or `provisioning/`."""
    root = _IN_THE_WHEEL if _IN_THE_WHEEL.is_dir() else _IN_A_CHECKOUT
    paths = sorted([*root.glob("json/*.json"), *root.glob("provisioning/*/*.y*ml")])
    return {path.relative_to(root).as_posix(): path.read_text(encoding="utf-8") for path in paths}
