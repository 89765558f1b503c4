"""The checks of `autoscaler doctor` and `autoscaler cluster qualify`."""
