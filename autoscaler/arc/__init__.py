"""Runners on a cluster with ARC: EphemeralRunners, their pods, placeholders and probes."""
