"""The two ways to authenticate to GitHub."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class AppCredentials:
    app_id: str
    """The App's id or its client id."""
    private_key: str = field(repr=False)
    installation_id: int | None = None
    """Looked up if not given."""


@dataclass(frozen=True)
class TokenCredentials:
    token: str = field(repr=False)


Credentials = AppCredentials | TokenCredentials
