"""A simulated GitHub and simulated clusters, for the demo and for tests. All stay on loopback."""
