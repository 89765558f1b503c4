"""A multi-cloud autoscaler for GitHub Actions runners.

The names exported here are the whole supported Python interface; the rest is internal.
"""

from importlib.metadata import version

__version__ = version("multicloud-autoscaler")

__all__ = ["__version__"]
