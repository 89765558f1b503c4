"""The cloud providers and their contract. No code outside this package is specific to a cloud."""
