"""Secrets and addresses from the environment. Each variable has a `_FILE` twin."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING

from autoscaler.errors import UserError
from autoscaler.fleet.names import variable_name
from autoscaler.fleet.source import saved_text
from autoscaler.telemetry.logs import conceal

if TYPE_CHECKING:
    from autoscaler.store.access import Access

_SECRET_NAME = re.compile("SECRET|TOKEN|KEY|PASSWORD")


@dataclass(frozen=True)
class Address:
    """A host and port to listen on."""

    host: str
    port: int

    @classmethod
    def parse(cls, text: str, flag: str) -> "Address":
        host, colon, port = text.rpartition(":")
        if not colon or not port.isdecimal() or int(port) > 65535:
            raise UserError(f"{flag} is '{text}'. Write HOST:PORT, as in 127.0.0.1:8080.")
        return cls(host.strip("[]") or "0.0.0.0", int(port))

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"http://{host}:{self.port}"


class Environment:
    """Reads the service's `AUTOSCALER_*` variables."""

    def __init__(
        self, variables: Mapping[str, str] = os.environ, prefix: str = "AUTOSCALER_"
    ) -> None:
        self._variables, self.prefix = variables, prefix

    def of_target(self, name: str) -> "Environment":
        return self.within(f"TARGET_{variable_name(name)}_")

    def within(self, prefix: str) -> "Environment":
        return Environment(self._variables, self.prefix + prefix)

    def get(self, name: str) -> str | None:
        """AUTOSCALER_<name>, or the content of the file that AUTOSCALER_<name>_FILE names."""
        variable = self.prefix + name
        value, path = self._variables.get(variable), self._variables.get(f"{variable}_FILE")
        if value and path:
            raise UserError(f"both {variable} and {variable}_FILE are set. Unset one.")
        if path:
            try:
                value = saved_text(Path(path).read_bytes())
            except (OSError, UnicodeDecodeError) as error:
                # The value is not echoed: it may be the secret itself, in the wrong variable.
                cause = error.strerror if isinstance(error, OSError) else "it is not text"
                raise UserError(
                    f"cannot read the file that {variable}_FILE names: {cause}."
                ) from None
        value = (value or "").strip()
        if _SECRET_NAME.search(name):
            conceal(value)
        return value or None

    def redis_access(self) -> "Access":
        from autoscaler.store.access import Access  # most commands are spared importing Redis

        return Access(**{f.name: self.get(f"REDIS_{f.name.upper()}") for f in fields(Access)})

    def webhook_secrets(self, target: str | None = None) -> tuple[str, ...]:
        """A target needs its own only if it has its own webhook."""
        scoped = self.of_target(target) if target else self
        if (current := scoped.get("WEBHOOK_SECRET")) is None and target is None:
            raise UserError(
                "AUTOSCALER_WEBHOOK_SECRET is not set. Set it to the secret of GitHub's webhook; "
                "'openssl rand -hex 32' makes a good one."
            )
        return tuple(filter(None, (current, scoped.get("WEBHOOK_SECRET_PREVIOUS"))))


def redis_fix(error: Exception) -> str:
    """For a first contact that failed."""
    said = str(error).casefold()
    if "certificate" in said or "ssl" in said:
        return "Check AUTOSCALER_REDIS_TLS_CA, _TLS_CERT and _TLS_KEY, and the URL's host."
    if any(word in said for word in ("auth", "password", "permission")):
        prefix = "AUTOSCALER_REDIS_SENTINEL" if "no sentinel" in said else "AUTOSCALER_REDIS"
        return f"Check {prefix}_USERNAME and {prefix}_PASSWORD."
    return "Check AUTOSCALER_REDIS_URL, that Redis is up, and whether it wants TLS (rediss://)."
