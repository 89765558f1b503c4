"""Builds the backend and state encryption settings of an OpenTofu root module."""

import hashlib
from pathlib import Path
from typing import Any

from autoscaler.errors import UserError
from autoscaler.fleet.schema.infra import State
from autoscaler.infra.escaping import literal
from autoscaler.providers import byo

PASSPHRASE = "state_passphrase"
"""The root module's passphrase variable. It is set in tofu's environment, so no file holds it."""
LOCAL_FILE = "local.tfstate"
"""The local state's file. It avoids the default name, which `tofu init` would offer to copy into
any other backend."""

_MIN_PASSPHRASE = 16  # OpenTofu's rule
_MAX_LABEL = 63
_BASE = "autoscaler"
_NAMING_KEY = {"s3": "key", "azurerm": "key", "gcs": "prefix", "kubernetes": "secret_suffix"}
_LOCATING_KEYS = (
    *("bucket", "storage_account_name", "container_name", "namespace", "host", "config_context"),
    *("endpoint", "endpoints", "storage_custom_endpoint"),
)


def kubeconfig_paths() -> list[str]:
    """The kubeconfig files that kubectl would read, without missing ones, which OpenTofu
    refuses."""
    paths = [Path(path).expanduser() for path in byo.kubeconfig_paths()]
    return [str(path) for path in [p for p in paths if p.exists()] or paths]


def state_settings(state: State, name: str, previous: State | None = None) -> dict[str, Any]:
    """Build the `terraform` block. With `previous`, states encrypted that way can be read too."""
    settings: dict[str, Any] = {"backend": {state.backend: literal(_backend(state, name))}}
    if state.key_provider or (previous and previous.key_provider):
        settings["encryption"] = _encryption(state, previous)
    return settings


def check_passphrase(state: State, passphrase: str | None) -> None:
    if state.key_provider == "pbkdf2" and len(passphrase or "") < _MIN_PASSPHRASE:
        raise UserError(
            f"AUTOSCALER_STATE_PASSPHRASE is {'too short' if passphrase else 'not set'}, and the "
            f"states are encrypted with it. Give it {_MIN_PASSPHRASE} characters or more."
        )


def state_location(state: State) -> tuple[object, ...]:
    """Identify where the states are stored, ignoring how the backend authenticates."""
    return state.backend, _base(state), *(state.config.get(key) for key in _LOCATING_KEYS)


def _base(state: State) -> str:
    return str(state.config.get(_NAMING_KEY.get(state.backend, "")) or _BASE).strip("/")


def _backend(state: State, name: str) -> dict[str, Any]:
    config, path = state.config, f"{_base(state)}/{name}"
    match state.backend:
        case "local":
            return {"path": LOCAL_FILE}
        case "s3":  # the only backend that does not lock by default
            lock = {} if config.get("dynamodb_table") else {"use_lockfile": True}
            return config | lock | {"key": f"{path}.tfstate"}
        case "azurerm":
            return config | {"key": f"{path}.tfstate"}
        case "gcs":
            return config | {"prefix": path}
        case "kubernetes":
            named = config.keys() & {"config_path", "config_paths"}
            ours = "config_context" in config and not named
            paths = {"config_paths": kubeconfig_paths()} if ours else {}
            return config | paths | {"secret_suffix": _label(path.replace("/", "-"))}


def _label(text: str) -> str:
    if len(text) <= _MAX_LABEL:
        return text
    # The backend refuses a suffix that ends in a dash and a number, as a bare digest might.
    return f"{text[: _MAX_LABEL - 10]}-x{hashlib.sha256(text.encode()).hexdigest()[:8]}"


def _encryption(state: State, previous: State | None) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    methods: dict[str, Any] = {}

    def method(of: State) -> str:
        if (kind := of.key_provider) is None:
            methods["unencrypted"] = {"plain": {}}
            return "method.unencrypted.plain"
        # A state records the name of its key provider, so these names must never change.
        secret = {"passphrase": f"${{var.{PASSPHRASE}}}"} if kind == "pbkdf2" else {}
        keys.setdefault(kind, {"fleet": literal(of.key_config) | secret})
        methods.setdefault("aes_gcm", {})[kind] = {"keys": f"${{key_provider.{kind}.fleet}}"}
        return f"method.aes_gcm.{kind}"

    target: dict[str, Any] = {"method": method(state)}
    if previous and previous.key_provider != state.key_provider:
        target["fallback"] = {"method": method(previous)}
    else:
        target["enforced"] = True
    return {"key_provider": keys, "method": methods, "state": target, "plan": target}
