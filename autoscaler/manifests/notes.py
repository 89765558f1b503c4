"""Notes on what a rendered fleet lacks."""

from collections.abc import Iterable

_CLUSTERS_NAMED = 3


def on_clusters(clusters: Iterable[str], note: str) -> list[str]:
    """One note however many clusters it concerns, and none if it concerns none."""
    names = sorted(clusters)
    more = f" and {rest} more" if (rest := len(names) - _CLUSTERS_NAMED) > 0 else ""
    return [f"on {', '.join(names[:_CLUSTERS_NAMED])}{more}, {note}"] if names else []
