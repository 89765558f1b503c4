"""The Git repository, branch and path at which Argo CD finds the rendered folder."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Self

from autoscaler.errors import UserError
from autoscaler.fleet import Fleet

PLACEHOLDER_URL = "https://git.invalid/fleet.git"

# A token may take the place of the user name. A plain name there is allowed, since Azure DevOps and
# Bitbucket URLs have one.
_WITH_CREDENTIAL = re.compile(
    r"https?://([^/]*:|gh[a-z]_|github_pat_|glpat-|[0-9a-z]{40})[^/]*@", re.IGNORECASE
)


@dataclass(frozen=True)
class GitLocation:
    """The validated location in Git of the rendered folder."""

    url: str
    branch: str
    folder: PurePosixPath

    @classmethod
    def of(cls, fleet: Fleet) -> Self:
        gitops = fleet.gitops
        url, folder = gitops.repo_url or PLACEHOLDER_URL, PurePosixPath(gitops.path)
        if _WITH_CREDENTIAL.match(url):  # the message leaves the URL out
            raise UserError(
                "gitops.repo_url holds a password or a token. Leave it out, and give it to "
                "Argo CD with 'argocd repo add'."
            )
        # Argo CD expands variables and globs in the path of a values file.
        if folder.is_absolute() or ".." in folder.parts or set(gitops.path) & set("$*?[]{}\\"):
            raise UserError(
                f"gitops.path is {gitops.path!r}, which is not a plain path within the repository. "
                "Write one such as fleet/rendered."
            )
        return cls(url, gitops.branch, folder)

    def path(self, within: str) -> str:
        return str(self.folder / within)


def repository_notes(fleet: Fleet) -> Iterator[str]:
    if not fleet.gitops.repo_url:
        yield (
            f"the Applications point at the placeholder {PLACEHOLDER_URL}. "
            "Set gitops.repo_url to the repository that holds this folder."
        )
    elif ":" not in fleet.gitops.repo_url:
        yield (
            "gitops.repo_url is not a URL, so Argo CD cannot clone it. "
            "Write one such as https://github.com/example-org/fleet.git."
        )
