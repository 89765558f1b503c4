"""Data as YAML that Kubernetes and people read alike."""

import io
import json
from collections.abc import Iterable
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter
from ruamel.yaml.resolver import VersionedResolver

from autoscaler.gitops.manifest import Manifest


class _Representer(SafeRepresenter):
    def represent_text(self, text: str) -> Any:
        return self.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)


_Representer.add_representer(str, _Representer.represent_text)


class _KubernetesResolver(VersionedResolver):
    """Kubernetes reads YAML 1.1, where an unquoted `on` or `no` is not text."""

    @property
    def processing_version(self) -> Any:
        return 1, 1


def to_yaml(manifests: Iterable[Manifest]) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.Resolver, yaml.Representer = _KubernetesResolver, _Representer
    yaml.default_flow_style, yaml.explicit_start, yaml.width = False, True, 200
    yaml.representer.sort_base_mapping_type_on_output = False
    text = io.StringIO()
    # Through JSON, so that shared values are written out instead of as aliases.
    yaml.dump_all(json.loads(json.dumps(list(manifests))), text)
    return text.getvalue()
