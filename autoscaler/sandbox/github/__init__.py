"""A simulated GitHub that speaks the real HTTP protocols, as github.com or as GHES."""

from autoscaler.sandbox.github.quirks import Quirks
from autoscaler.sandbox.github.server import SimulatedGitHub, simulated_github

__all__ = ["Quirks", "SimulatedGitHub", "simulated_github"]
