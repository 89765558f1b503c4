"""The admin API, and the relay that takes its calls from a standby to the leader."""
