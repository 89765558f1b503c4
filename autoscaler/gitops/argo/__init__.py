"""Renders the fleet as a folder that one Argo CD delivers to every cluster."""

from autoscaler.gitops.argo.changes import change_notes
from autoscaler.gitops.argo.projects import ROOT
from autoscaler.gitops.argo.tree import Tree, rendered_tree

__all__ = ["ROOT", "Tree", "change_notes", "rendered_tree"]
