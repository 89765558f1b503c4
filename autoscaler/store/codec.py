"""Records as JSON. Unknown fields are ignored and new ones have defaults, so they can grow."""

from typing import Generic, TypeVar

from pydantic import TypeAdapter

from autoscaler.model.controls import Cordon
from autoscaler.model.gateway import GatewayPass
from autoscaler.model.jobs import Job, Rescue
from autoscaler.model.money import Meter
from autoscaler.model.runners import Runner

T = TypeVar("T")


class Codec(Generic[T]):
    def __init__(self, kind: type[T]) -> None:
        self._adapter = TypeAdapter(kind)

    def dump(self, value: T) -> str:
        return self._adapter.dump_json(value, exclude_defaults=True).decode()

    def load(self, text: str) -> T:
        return self._adapter.validate_json(text)


CORDON = Codec(Cordon)
GATEWAY_PASS = Codec(GatewayPass)
JOB = Codec(Job)
METER = Codec(Meter)
RESCUE = Codec(Rescue)
RUNNER = Codec(Runner)
