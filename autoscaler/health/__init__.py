"""Finding bad nodes, and keeping runners off them until they are repaired."""
