"""Runs the command line for `python -m autoscaler`."""

from autoscaler.cli import main

main()
