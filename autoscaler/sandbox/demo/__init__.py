"""`autoscaler demo`: the real service among simulated clouds."""
