"""The variables that every runner gets, whichever cloud it is in."""

from autoscaler.fleet import Fleet
from autoscaler.model.artifacts import ARTIFACTS_PATH
from autoscaler.model.runners import Runner
from autoscaler.store import Store


async def variables_of(runner: Runner, fleet: Fleet, store: Store) -> dict[str, str]:
    """All are always there, and empty where they do not apply."""
    spec, hub = fleet.clusters.get(runner.cluster), fleet.artifacts.buckets and fleet.hub
    return {
        "FLEET_PROVIDER": spec.provider if spec else "",
        "FLEET_REGION": (spec and spec.region) or "",
        "FLEET_CLUSTER": runner.cluster,
        "FLEET_IMAGE_MIRROR": (spec and spec.image_mirror) or fleet.image_registry,
        "FLEET_ARTIFACT_ENDPOINT": hub.url + ARTIFACTS_PATH if hub else "",
        "FLEET_ARTIFACT_TOKEN": await store.artifacts.token_of(runner.name) if hub else "",
    }
