"""A client for Kubernetes' API: how a cluster is reached, and how its objects are watched."""
