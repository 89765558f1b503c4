"""The leader's controllers, which keep GitHub, the clusters and Redis in step with its plan."""
