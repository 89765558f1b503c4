"""The Redis store, which holds all persistent state. docs/reference/operations.md lists
the keys.
"""

from autoscaler.store.connection import StoreError
from autoscaler.store.records import StaleRevisionError
from autoscaler.store.store import Store

__all__ = ["StaleRevisionError", "Store", "StoreError"]
