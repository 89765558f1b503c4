"""Listening to scale sets, and the scheduler's other calls to GitHub."""
