"""Creating and deleting runners in each cluster."""
