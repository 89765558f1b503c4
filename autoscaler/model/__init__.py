"""The records and enums that the pure core and the adapters share."""
