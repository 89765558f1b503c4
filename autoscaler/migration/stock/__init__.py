"""The fleet as ordinary ARC scale sets, which need no autoscaler."""

from autoscaler.migration.stock.files import stock_arc_files
from autoscaler.migration.stock.notes import stock_arc_notes

__all__ = ["stock_arc_files", "stock_arc_notes"]
