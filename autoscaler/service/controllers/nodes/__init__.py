"""Quarantining bad nodes, probing them, and asking for their repair."""
