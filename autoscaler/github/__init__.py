"""Clients for GitHub's webhooks, its REST API, and the Actions service behind runner scale sets."""
