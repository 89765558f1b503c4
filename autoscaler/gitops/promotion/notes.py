"""Warns of settings that would keep promotion from working, or leave it without a canary."""

from collections.abc import Iterator

from autoscaler.fleet import Fleet
from autoscaler.gitops.promotion.credentials import chart_setting
from autoscaler.gitops.promotion.files import promoted_pools
from autoscaler.gitops.promotion.places import image_places

_MAX_NAMED = 3


def promotion_notes(fleet: Fleet) -> list[str]:
    pools = promoted_pools(fleet)
    return [*_hub_notes(fleet), *_stage_notes(fleet, pools)] if pools else []


def _hub_notes(fleet: Fleet) -> Iterator[str]:
    gitops = fleet.gitops
    if not gitops.repo_url:
        yield "there is no gitops.repo_url for Kargo to push to, so no image is promoted. Add it."
    elif gitops.repo_url.startswith(("ssh://", "git@")):
        yield (
            "Kargo drops SSH in 1.13, and until then needs sshPrivateKey in the Secret kargo-git. "
            "Give gitops.repo_url as https."
        )
    if gitops.branch == "HEAD":
        yield "Kargo cannot push to HEAD, so no image is promoted. Set gitops.branch to a name."
    if fleet.hub is None:
        yield "there is no hub.url, so no job runs here and no stage can be verified. Add it."
    if "autoscaler" in gitops.hub.skip and not gitops.promotion.admin_url:
        yield (
            "the hub skips the autoscaler, so Kargo may not find it to verify a stage. "
            "Set gitops.promotion.admin_url."
        )
    if chart_setting(fleet, "secret", "readToken") is False:
        yield (
            "the autoscaler has no read token, so it will refuse Kargo. "
            "Remove gitops.hub.values.autoscaler.secret.readToken."
        )
    peers = chart_setting(fleet, "networkPolicy", "adminFrom")
    guarded = peers and chart_setting(fleet, "networkPolicy", "enabled") is not False
    if guarded and "kargo" not in str(peers):
        yield (
            "gitops.hub.values.autoscaler.networkPolicy.adminFrom does not name Kargo, whose "
            "controller must reach the admin listener. Add its namespace."
        )


def _stage_notes(fleet: Fleet, pools: list[str]) -> Iterator[str]:
    stages = {pool: fleet.stages_of(pool) for pool in pools}
    if unstaged := [p for p in pools if len(stages[p]) == 1 and len(fleet.terms[p]) > 1]:
        more = f" and {len(unstaged) - _MAX_NAMED} more" if len(unstaged) > _MAX_NAMED else ""
        yield (
            f"a new image of {', '.join(unstaged[:_MAX_NAMED])}{more} reaches all of its clusters "
            "at once, since they are in one stage. Give one of them another 'stage'."
        )
    for pool in pools:
        for stage, clusters in stages[pool].items():
            for place in image_places(fleet, pool, clusters).partly_overridden:
                yield (
                    f"{place} of {pool} is overridden on only some clusters of {stage}, so it is "
                    "promoted on none. Override it on all of them, or on none."
                )
