"""Rolling maintenance: drain one cluster at a time, run a hook, and return it to service."""
