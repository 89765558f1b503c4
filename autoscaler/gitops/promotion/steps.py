"""Renders the Kargo PromotionTask that promotes one pool's image to one stage.

No step touches Argo CD, which syncs by itself. The autoscaler's verification waits for that sync,
and ignores a cluster that is down. Kargo's `argocd-update` and `argocd-wait` would hold up the
stage for such a cluster.
"""

from pathlib import PurePosixPath

from autoscaler.fleet import Fleet
from autoscaler.fleet.schema.promotion import repository_of
from autoscaler.gitops.hub.service import RELEASE
from autoscaler.gitops.promotion.credentials import TOKEN_KEY, TOKEN_SECRET
from autoscaler.gitops.promotion.files import IMAGE_FILE, IMAGE_KEY, stage_folder
from autoscaler.manifests.manifest import Manifest

_CHECKOUT = "repo"
_ADMIN_PORT = 8081
_GIT_SECONDS = 30 * 60

_FREIGHT = "imageFrom(vars.repository)"
# The image is pinned by digest, so that a tag that is moved later cannot bypass the canary.
_IMAGE = f"${{{{ vars.repository }}}}:${{{{ {_FREIGHT}.Tag }}}}@${{{{ {_FREIGHT}.Digest }}}}"


def task_spec(fleet: Fleet, repo_url: str) -> Manifest:
    gitops = fleet.gitops
    folder = str(PurePosixPath(_literal(gitops.path), "${{ vars.folder }}"))
    checkout = {"branch": _literal(gitops.branch), "path": _CHECKOUT, "sparse": [folder]}
    clone = {"repoURL": _literal(repo_url), "checkout": [checkout]}
    update = {
        "path": f"{_CHECKOUT}/{folder}/{IMAGE_FILE}",
        "updates": [{"key": IMAGE_KEY, "value": _IMAGE}],
    }
    message = f"Promote ${{{{ vars.pool }}}} in ${{{{ vars.stage }}}}\n\n{_IMAGE}"
    git, verification = _retry_for(_GIT_SECONDS), _retry_for(gitops.promotion.timeout)
    return {
        "vars": [{"name": name} for name in ("pool", "stage", "repository", "folder")],
        "steps": [
            {"uses": "git-clone", "as": "clone", "retry": git, "config": clone},
            {"uses": "yaml-update", "as": "set-image", "config": update},
            {
                "uses": "git-commit",
                "as": "commit",
                "config": {"path": _CHECKOUT, "message": message},
            },
            # It rebases, and no two Stages share a file, so their pushes cannot conflict.
            {"uses": "git-push", "as": "push", "retry": git, "config": {"path": _CHECKOUT}},
            {"uses": "http", "as": "verify", "retry": verification, "config": _verification(fleet)},
        ],
    }


def task_variables(fleet: Fleet, pool: str, stage: str) -> list[Manifest]:
    values = {
        "pool": pool,
        "stage": stage,
        "repository": repository_of(fleet.pools[pool].image),
        "folder": stage_folder(pool, stage),
    }
    return [{"name": name, "value": value} for name, value in values.items()]


def go_duration(seconds: float) -> str:
    """Format a minute or more as Kargo writes it back. Argo CD treats another spelling as drift."""
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h{minutes}m{rest}s" if hours else f"{minutes}m{rest}s"


def _retry_for(seconds: float) -> Manifest:
    """A retry policy.

    By default Kargo gives up at a step's first error, such as a push that lost a race.
    """
    return {"timeout": go_duration(seconds), "errorThreshold": 100_000}


def _verification(fleet: Fleet) -> Manifest:
    """The HTTP step that polls the autoscaler until the stage passes or fails.

    Other answers are retried, such as 503 during a change of leader, and 404 until a new pool is
    loaded.
    """
    service = f"http://{RELEASE}-admin.{fleet.gitops.hub.namespace}.svc:{_ADMIN_PORT}"
    admin_url = _literal((fleet.gitops.promotion.admin_url or service).rstrip("/"))
    # Trim the token, as the service does, since one read from a file may end in a newline.
    token = f"${{{{ trim(secret('{TOKEN_SECRET}').{TOKEN_KEY}) }}}}"
    refused = f"the autoscaler refuses {TOKEN_KEY} of the Secret {TOKEN_SECRET}"
    return {
        "method": "GET",
        "url": f"{admin_url}/api/v1/verification",
        "headers": [{"name": "Authorization", "value": f"Bearer {token}"}],
        "queryParams": [
            # Unquoted, a name such as 2404 would become a number.
            {"name": "pool", "value": "${{ quote(vars.pool) }}"},
            {"name": "stage", "value": "${{ quote(vars.stage) }}"},
            {"name": "image", "value": _IMAGE},
        ],
        "timeout": "30s",
        "pollInterval": "1m",
        "successExpression": _verdict_is("passed"),
        "failureExpression": f"response.status in [401, 403] || ({_verdict_is('failed')})",
        "errorExpression": f"response.status == 200 ? response.body.reason : '{refused}'",
        "outputs": [{"name": "reason", "fromExpression": "response.body.reason"}],
    }


def _verdict_is(verdict: str) -> str:
    return f"response.status == 200 && response.body.verdict == '{verdict}'"


def _literal(text: str) -> str:
    """Escape `${{ }}` and `${% %}`, which Kargo would evaluate.

    It does not evaluate the result again.
    """
    return text.replace("${", "${{ '$' }}{")
