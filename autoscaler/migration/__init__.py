"""Moving between stock ARC and this autoscaler: `import`, and the stock scale sets."""
