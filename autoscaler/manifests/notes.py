"""Formats a warning from `render` that applies to several clusters."""

from collections.abc import Iterable

_CLUSTERS_NAMED = 3


def on_clusters(clusters: Iterable[str], note: str) -> list[str]:
    """Return one note that names the clusters, or no note if there are no clusters."""
    names = sorted(clusters)
    more = f" and {rest} more" if (rest := len(names) - _CLUSTERS_NAMED) > 0 else ""
    return [f"on {', '.join(names[:_CLUSTERS_NAMED])}{more}, {note}"] if names else []
