"""Keep credentials that were written into a pod out of the fleet file, which goes into Git."""

import re
from dataclasses import dataclass, field
from typing import Any

REDACTED = "REDACTED"

_WORDS = r"token(?!iz)|secret|passw(?:or)?d|passphrase|credentials?|api[_-]?key"
_SECRET_NAME = re.compile(rf"{_WORDS}|(^|[_./-])(key|pat|pass|pwd|auth|dsn|webhook)($|[_.-])", re.I)
_NAMES_A_PLACE = re.compile(r"[_.-](file|path|dir|name|region|enabled|timeout|ttl)$", re.I)
_NAMES_A_COUNT = re.compile(r"(^|_)(max|min|num)_(\w+_)?tokens$", re.I)
_NAMES_A_SECRET = re.compile(r"^secret(name|provider)|inject-secret", re.I)  # for CSI, and Vault
_HARMLESS_VALUE = re.compile(r"|true|false|[01]|\$\(\w+\)|(/[a-z0-9._-]+)+/?")
_LITERAL = r"""(?![$<])[^\s"']+"""
_CREDENTIAL = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*-----|\Z)"
    r"|\b(?:gh[pousr]_|github_pat_|glpat-|xox[abps]-|hf_|npm_)[\w-]{16,}"
    r"|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+"
    r"|(?<=://)[^\s/@$]*:(?!\$)[^\s/@]+(?=@)"
    rf"""|(?P<lead>(?i:(?:{_WORDS})=|--(?:{_WORDS}) +|\bBearer +)["']?){_LITERAL}""",
    re.DOTALL,
)
_SECRET_OPTION = re.compile(rf"--?[\w-]*(?:{_WORDS})", re.I)


@dataclass
class Redactor:
    """Replaces the credentials in imported pods, and records where it found them."""

    secret: str
    """The name of the Secret from which redacted variables are read instead."""
    variables: set[str] = field(default_factory=set)
    blanked: set[str] = field(default_factory=set)
    """The keys under which some text was replaced."""

    def redact(self, value: Any, key: str = "") -> Any:
        if isinstance(value, str):
            text = _CREDENTIAL.sub(lambda match: f"{match['lead'] or ''}{REDACTED}", value)
            return value if text == value else self._blank(key, text)
        if isinstance(value, list):
            return [
                self._blank(key) if _is_options_value(before, item) else self.redact(item, key)
                for before, item in zip([None, *value], value, strict=False)
            ]
        if not isinstance(value, dict):
            return value
        if key in ("env", "httpHeaders") and _is_secret(value.get("name"), value.get("value")):
            return self._variable(value["name"]) if key == "env" else self._header(value)
        free_form = key in ("annotations", "volumeAttributes", "options")
        return {
            name: self._blank(key)
            if free_form and not _NAMES_A_SECRET.search(name) and _is_secret(name, item)
            else self.redact(item, key if key == "annotations" else name)
            for name, item in value.items()
        }

    def _variable(self, name: str) -> dict[str, Any]:
        self.variables.add(name)
        return {"name": name, "valueFrom": {"secretKeyRef": {"name": self.secret, "key": name}}}

    def _header(self, header: dict[str, Any]) -> dict[str, Any]:
        return header | {"value": self._blank("httpHeaders")}

    def _blank(self, key: str, text: str = REDACTED) -> str:
        self.blanked.add(key)
        return text


def _is_secret(name: object, value: object) -> bool:
    if not isinstance(value, str) or _HARMLESS_VALUE.fullmatch(value):
        return False
    secret_name = _SECRET_NAME.search(str(name)) or str(name).lower() == "authorization"
    exempt_name = _NAMES_A_PLACE.search(str(name)) or _NAMES_A_COUNT.search(str(name))
    return bool(_CREDENTIAL.search(value) or (secret_name and not exempt_name))


def _is_options_value(before: object, item: object) -> bool:
    follows = isinstance(before, str) and _SECRET_OPTION.fullmatch(before)
    return bool(follows) and not str(item).startswith(("-", "$"))
