"""Renders self-contained HTML pages: statements, simulation reports and the status page."""

from autoscaler.pages.simulation import simulation_page
from autoscaler.pages.statement import statement_page

__all__ = ["simulation_page", "statement_page"]
