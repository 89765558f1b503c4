"""Pure judgement of whether a cluster can be trusted with more runners."""

from autoscaler.health.backoff import Backoff, after_failure, after_outage, after_success

__all__ = ["Backoff", "after_failure", "after_outage", "after_success"]
