"""The vocabulary that the core and the adapters share."""
