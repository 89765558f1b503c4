"""Renders the fleet for GitOps: Argo CD's Applications, Kargo's promotions, the hub, and `diff`."""
