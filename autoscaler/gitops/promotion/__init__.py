"""Renders the Kargo pipelines that promote each pool's new runner images from stage to stage."""

from autoscaler.gitops.promotion.files import promotion_components, promotion_files
from autoscaler.gitops.promotion.notes import promotion_notes
from autoscaler.gitops.promotion.project import kargo_part

__all__ = ["kargo_part", "promotion_components", "promotion_files", "promotion_notes"]
