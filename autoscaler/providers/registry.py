"""Find a provider by its name: one of ours, or one that another package offers."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points

from autoscaler.errors import UserError, suggest
from autoscaler.fleet.schema.infra import BUILT_IN_PROVIDERS, PROVIDER_ENTRY_POINTS
from autoscaler.providers.contract import Provider


def provider_names() -> list[str]:
    return sorted(_entry_points())


@cache
def load_provider(name: str) -> Provider:
    if (entry := _entry_points().get(name)) is None:
        raise UserError(f"no provider is called '{name}'. {suggest(name, provider_names())}")
    fix = "Mend or upgrade its package."
    try:
        provider = entry.load()()
    except Exception as error:  # third-party code can raise anything
        raise UserError(
            f"provider {name} ({entry.value}) does not load: {error!r}. {fix}"
        ) from None
    if not isinstance(provider, Provider):
        raise UserError(f"provider {name} ({entry.value}) is no autoscaler.Provider. {fix}")
    return provider


def _entry_points() -> dict[str, EntryPoint]:
    """All providers by name. The built-in ones come last, so that no package can replace one."""
    ours = (
        EntryPoint(name, f"{__package__}.{name}:{name.capitalize()}", PROVIDER_ENTRY_POINTS)
        for name in BUILT_IN_PROVIDERS
    )
    return {entry.name: entry for entry in (*entry_points(group=PROVIDER_ENTRY_POINTS), *ours)}
