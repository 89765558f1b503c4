"""Why a runner was not placed. The values are public: they appear in JSON."""

from enum import StrEnum


class Reason(StrEnum):
    """Why one cluster was passed over."""

    CORDONED = "cordoned"
    DRAINING = "draining"
    ZERO_WEIGHT = "zero_weight"
    TOO_SMALL = "too_small"
    NO_CREDIT = "no_credit"
    CASH_LIMIT = "cash_limit"
    UNREACHABLE = "unreachable"
    NO_TEMPLATE = "no_template"
    NO_GATEWAY_TOKEN = "no_gateway_token"
    BACKING_OFF = "backing_off"
    MAX_RUNNERS = "max_runners"
    MAX_STARTING = "max_starting"
    FULL = "full"
    HELD = "held"
    COSTS_CASH = "costs_cash"


LACK_OF_ROOM = frozenset({Reason.FULL, Reason.HELD})


class Wait(StrEnum):
    """Why a pool gets no more runners for now."""

    NO_SCALE_SET = "no_scale_set"
    POOL_MAX_RUNNERS = "pool_max_runners"
    GITHUB_THROTTLED = "github_throttled"
    REGISTRATION_LIMIT = "registration_limit"
    NO_CLUSTER = "no_cluster"
