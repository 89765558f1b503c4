"""What the service is given: its environment, its credentials and the fleet file."""
