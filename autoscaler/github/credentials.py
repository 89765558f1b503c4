"""The two ways to authenticate to GitHub."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class AppCredentials:
    """The credentials of a GitHub App."""

    app_id: str
    """The App's id or its client id."""
    private_key: str = field(repr=False)
    installation_id: int | None = None
    """If it is None, the installation is looked up."""


@dataclass(frozen=True)
class TokenCredentials:
    """A personal access token."""

    token: str = field(repr=False)


Credentials = AppCredentials | TokenCredentials
