"""The CA and proxy settings for reaching GitHub."""

import ssl
from dataclasses import dataclass, field

import httpx

from autoscaler.github.errors import GitHubError


@dataclass(frozen=True)
class GitHubRoute:
    """The private CA and the proxy, if any, through which one GitHub target is reached."""

    ca: str | None = None
    """PEM certificates that are trusted besides the usual ones."""
    proxy: str | None = field(default=None, repr=False)
    prefix: str = "AUTOSCALER_"
    """The prefix of the environment variables that set `ca` and `proxy` for this target."""

    def tls(self) -> ssl.SSLContext:
        context = httpx.create_ssl_context()
        if self.ca:
            context.load_verify_locations(cadata=self.ca)
            # As curl does: an intermediate CA will do, and so will one without newer extensions.
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context

    def through(self, tls: ssl.SSLContext) -> httpx.Proxy | None:
        if self.proxy is None:
            return None
        secure = httpx.URL(self.proxy).scheme == "https"
        return httpx.Proxy(self.proxy, ssl_context=tls if secure else None)

    def fix(self, error: GitHubError, api_url: str) -> str | None:
        """Returns advice for a call that did not reach GitHub, or None if GitHub itself
        answered.
        """
        ca, proxy = f"{self.prefix}GITHUB_CA_FILE", f"{self.prefix}GITHUB_PROXY"
        if error.status is not None and error.status < 500 and error.status != 407:
            return None
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return (
                f"If GitHub or a proxy has a private CA, set {ca} to a file with its certificate. "
                f"Otherwise check that {api_url} is the right address."
            )
        if self.proxy:
            return f"Check {proxy} and its password, and that the proxy reaches {api_url}."
        return (
            f"Check that {api_url} is the right address, and that this machine reaches it. "
            f"If it needs a proxy for that, set {proxy}."
        )
