"""Locates the project's OpenTofu modules: inside the wheel, or at the top of a checkout."""

from pathlib import Path

_PACKAGED = Path(__file__).parent / "tofu"

MODULES = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[2] / "tofu"
