"""The error that reaches people as a message instead of a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """A mistake that the operator can mend. The message names the cause and the fix."""


def nearest(word: str, candidates: Iterable[str]) -> str | None:
    """The candidate that `word` is most likely a misspelling of."""
    by_folded = {candidate.casefold(): candidate for candidate in candidates}
    matches = get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.6)
    return by_folded[matches[0]] if matches else None


def suggest(word: str, candidates: Iterable[str]) -> str:
    """A sentence that offers the nearest spelling, or else lists the choices."""
    choices = sorted(candidates)
    if match := nearest(word, choices):
        return f"Did you mean '{match}'?"
    if not choices:
        return "None is defined."
    return f"Choose from: {', '.join(choices[:20])}{', ...' if len(choices) > 20 else ''}."
