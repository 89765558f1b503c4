"""The running service: its two listeners, the scheduling loop and the workers that act for it."""
