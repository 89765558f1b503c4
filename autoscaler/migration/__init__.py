"""Migration to and from stock ARC: `autoscaler import`, and rendering stock scale sets."""
