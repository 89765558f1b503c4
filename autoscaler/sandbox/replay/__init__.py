"""A job history, replayed through the real books, planner and scheduler in virtual time."""
