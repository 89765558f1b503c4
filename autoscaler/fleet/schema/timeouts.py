"""The types of the timeouts that withdraw a runner.

Each has a minimum, below which no runner could ever start.
"""

from typing import Annotated

from pydantic import AfterValidator

from autoscaler.fleet.problems import BadValueError
from autoscaler.fleet.values import Seconds


def _at_least(minimum: int, before: str) -> AfterValidator:
    def check(seconds: float) -> float:
        if seconds < minimum:
            fix = (
                f"Use at least {minimum}s, or leave the key out. A bare number counts seconds, "
                "and 0 does not turn the timeout off."
            )
            raise BadValueError(f"every runner would be withdrawn before {before}", fix)
        return seconds

    return AfterValidator(check)


StartTimeout = Annotated[Seconds, _at_least(10, "it could start")]
RegistrationTimeout = Annotated[Seconds, _at_least(5, "ARC could register it")]
UnschedulableTimeout = Annotated[Seconds, _at_least(1, "its pod could get a node")]
