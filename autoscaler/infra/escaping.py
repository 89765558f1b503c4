"""Escapes values for OpenTofu's JSON syntax, in which every string and key is a template."""

import re
from typing import Any

# The match includes all dollars before the brace, since `$${` is itself an escape and cannot be
# prefixed.
_OPENING = re.compile(r"[$%]+\{")


def literal(value: Any) -> Any:
    """Escape a value so that OpenTofu evaluates it to exactly that value."""
    match value:
        case str():
            return _OPENING.sub(lambda found: f'${{"{found[0][:-1]}"}}{{', value)
        case dict():
            return {literal(key): literal(each) for key, each in value.items()}
        case list() | tuple():
            return [literal(each) for each in value]
    return value
