"""Builds the fleet's clusters with OpenTofu, for `autoscaler infra`.

Start reading at `layers.py`, then `run.py`.
"""
