"""The fleet in Git: Argo CD's Applications, Kargo's promotions, the hub, and `diff`."""
