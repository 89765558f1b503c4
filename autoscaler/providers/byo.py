"""The "bring your own" provider, for a cluster that exists already."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from autoscaler.providers.contract import Module, Provider, Site
from autoscaler.providers.modules import MODULES

_PASSED_ON = ("artifact_bucket", "image_mirrors", "oidc_issuer")


class Byo(Provider):
    """Builds nothing, and reads an existing cluster's access from its kubeconfig context."""

    known_settings: ClassVar[Mapping[str, str]] = {
        "kubeconfig": "The file that has its administrator's context. Omitted, `KUBECONFIG`'s.",
        "artifact_bucket": "A bucket near it: its `url`, and any `region` and `endpoint`.",
        "image_mirrors": "From a registry's host to the prefix through which its nodes pull it.",
        "oidc_issuer": "The issuer of its service accounts' tokens, if others can verify them.",
    }
    example: ClassVar[Mapping[str, Any]] = {
        "infra": {
            "settings": {
                "artifact_bucket": {"url": "s3://ci", "endpoint": "https://storage.example.com"},
                "image_mirrors": {"ghcr.io": "mirror.example.com/ghcr"},
            }
        }
    }

    def cluster(self, site: Site) -> Module:
        own = site.settings.get("kubeconfig")
        if not isinstance(own, str | None):
            raise site.refusal("infra.settings.kubeconfig", "is not a path", "Write one.")
        variables = {
            "name": site.resource_name,
            "context": site.context,
            "config_paths": kubeconfig_paths(own),
            **{key: site.settings[key] for key in _PASSED_ON if key in site.settings},
        }
        return Module(MODULES / "byo/cluster", variables)


def kubeconfig_paths(listed: str | None = None) -> list[str]:
    """The kubeconfig paths, made absolute since OpenTofu runs in another folder.

    `~` is kept, so that a state works for every user.
    """
    paths = filter(None, (listed or os.environ.get("KUBECONFIG", "")).split(os.pathsep))
    found = (path if path.startswith("~/") else str(Path(path).absolute()) for path in paths)
    return list(dict.fromkeys(found)) or ["~/.kube/config"]
