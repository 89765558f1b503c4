"""A signer for each bucket of the fleet, with its own credentials."""

from autoscaler.fleet import Fleet
from autoscaler.fleet.names import variable_name
from autoscaler.fleet.schema.artifacts import Bucket
from autoscaler.providers.buckets import Signer
from autoscaler.service.config.settings import Environment


class Signers:
    """Makes and keeps the URL signer of each bucket."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._made: dict[str, tuple[Bucket, Signer]] = {}

    def of(self, name: str, bucket: Bucket) -> Signer:
        """Raises UserError if it has no credentials."""
        if name not in self._made or self._made[name][0] != bucket:
            own = self._environment.within(f"BUCKET_{variable_name(name)}_")
            self._made[name] = bucket, Signer(bucket, own.prefix, own.get)
        return self._made[name][1]

    def admit(self, fleet: Fleet) -> None:
        for name, bucket in fleet.artifacts.buckets.items():
            self.of(name, bucket)
