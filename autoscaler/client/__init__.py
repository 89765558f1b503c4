"""A client of the admin API."""

from autoscaler.client.admin import AdminClient, ServiceUnavailableError

__all__ = ["AdminClient", "ServiceUnavailableError"]
