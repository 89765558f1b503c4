"""Jobs in real containers, on a Kubernetes node that lives in namespaces of its own."""
