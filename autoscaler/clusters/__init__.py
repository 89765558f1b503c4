"""Kubernetes clusters that run ARC's controller."""
