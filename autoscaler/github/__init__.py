"""GitHub: its webhooks, its REST API, and the Actions service behind runner scale sets."""
