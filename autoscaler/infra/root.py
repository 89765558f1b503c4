"""Generates the OpenTofu root module around a layer's module.

It holds no variable's value and no secret.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

from autoscaler.infra.backends import PASSPHRASE
from autoscaler.infra.escaping import literal
from autoscaler.infra.tofu import Json
from autoscaler.providers.contract import Plugin

MODULE_FOLDER = "module"
"""The module is copied there, so that no state or plan knows where the program is installed."""
ACCESS = "cluster_access"
PUBLIC, SECRET, REGISTERED = "public", "secret", "registered"

_ACCESS_KEYS = ("host", "cluster_ca_certificate", "token", "config_paths", "config_context")
_EXEC_KEYS = ("api_version", "command", "args", "env")


@dataclass(frozen=True)
class Interface:
    """A module's variables and outputs, each mapped to whether it is sensitive, and its
    providers."""

    variables: Mapping[str, bool]
    outputs: Mapping[str, bool]
    plugins: Mapping[str, str]
    """The source of each provider that it needs."""

    @classmethod
    def parse(cls, shown: Json) -> Self:
        def sensitivity(kind: str) -> dict[str, bool]:
            declared = shown["root_module"].get(kind, {})
            return {name: bool(each.get("sensitive")) for name, each in declared.items()}

        plugins = {p["name"]: p["full_name"] for p in shown.get("provider_config", {}).values()}
        return cls(sensitivity("variables"), sensitivity("outputs"), plugins)


def bare_root(settings: Json) -> Json:
    """A root module that can only read and write a state."""
    root: Json = {"terraform": settings}
    if "pbkdf2" in settings.get("encryption", {}).get("key_provider", ()):
        root["variable"] = {PASSPHRASE: {"type": "string", "sensitive": True}}
    return root


def layer_root(
    settings: Json,
    interface: Interface,
    inputs: Collection[str],
    plugins: Mapping[str, Plugin],
    *,
    signs_in: bool,
) -> Json:
    """Build a layer's root module.

    With `signs_in`, the Kubernetes and Helm providers authenticate with the variable that ACCESS
    names.
    """
    variables: Json = {name: {"sensitive": interface.variables[name]} for name in sorted(inputs)}
    call = {"source": f"./{MODULE_FOLDER}"} | {name: f"${{var.{name}}}" for name in variables}
    sources = {name: plugin.source for name, plugin in plugins.items()}
    providers = {name: literal(dict(plugin.settings)) for name, plugin in plugins.items()}
    if signs_in:
        variables[ACCESS] = {"sensitive": True}
        for name in sorted(interface.plugins.keys() & _SIGN_IN.keys()):
            sources[name], providers[name] = interface.plugins[name], _SIGN_IN[name]
    required = {name: {"source": source} for name, source in sources.items()}
    root = bare_root(settings | {"required_providers": required})
    root |= {
        "variable": root.get("variable", {}) | variables,
        "provider": providers,
        "module": {"layer": call},
        "output": {PUBLIC: _outputs(interface, False), SECRET: _outputs(interface, True)},
    }
    return {kind: blocks for kind, blocks in root.items() if blocks}


def with_echo(root: Json, name: str) -> Json:
    """Store a variable in the state, as an output of the same name, once all else is applied."""
    last = {"depends_on": ["module.layer"]} if "module" in root else {}
    return root | {
        "variable": root.get("variable", {}) | {name: {}},
        "output": root.get("output", {}) | {name: {"value": f"${{var.{name}}}"} | last},
    }


def _outputs(interface: Interface, sensitive: bool) -> Json:
    """Wrap the outputs in one object, which keeps nulls and is stored only after a complete
    apply."""
    names = [name for name, is_secret in interface.outputs.items() if is_secret == sensitive]
    return {
        "value": {name: f"${{module.layer.{name}}}" for name in names},
        "sensitive": sensitive,
        "depends_on": ["module.layer"],
    }


def _part(name: str) -> str:
    return f"try(var.{ACCESS}.{name}, null)"


_DIRECT = {key: f"${{{_part(key)}}}" for key in _ACCESS_KEYS}
_EXEC = {key: f"${{{_part(f'exec.{key}')}}}" for key in _EXEC_KEYS}
_HAS_EXEC = f"nonsensitive(sensitive({_part('exec')} != null))"
_SIGN_IN: Mapping[str, Any] = {
    "kubernetes": _DIRECT
    | {"dynamic": {"exec": {"for_each": f"${{{_HAS_EXEC} ? [1] : []}}", "content": _EXEC}}},
    "helm": {"kubernetes": _DIRECT | {"exec": f"${{{_part('exec')}}}"}},
}
