"""Measurements against the stated targets. Run each as `python -m benchmarks.NAME`."""
