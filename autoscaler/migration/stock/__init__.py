"""Renders the fleet as stock ARC scale sets, which run without the autoscaler."""

from autoscaler.migration.stock.files import stock_arc_files
from autoscaler.migration.stock.notes import stock_arc_notes

__all__ = ["stock_arc_files", "stock_arc_notes"]
