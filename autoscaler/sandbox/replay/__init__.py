"""Replays a job trace through the real state, planner and scheduler, in virtual time."""
