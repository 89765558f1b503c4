"""The rule names and constants that the pod policy's Python and CEL versions share."""

from enum import StrEnum


class PolicyRule(StrEnum):
    """The name of a rule of the pod policy."""

    PRIVILEGED = "privileged"
    CAPABILITIES = "capabilities"
    HOST_NAMESPACES = "host_namespaces"
    HOST_PATHS = "host_paths"
    SECRETS = "secrets"
    SERVICE_ACCOUNTS = "service_accounts"
    """This rule and those above it are each lifted by the key of `allow` with the same name."""
    RESOURCES = "resources"
    IMAGES = "images"
    PRIORITY = "priority"
    GATEWAY = "gateway"
    NEIGHBOURS = "neighbours"
    POD_SECURITY = "pod_security"


CONTAINER_LISTS = ("containers", "initContainers", "ephemeralContainers")
HOST_NAMESPACES = ("hostNetwork", "hostPID", "hostIPC")
DEFAULT_ACCOUNT = "default"
SYSTEM_CLASSES = "system-"
"""The prefix of priority classes that any namespace may use, and whose pods evict running jobs."""

PINNED_IMAGE = r"@[a-z0-9]+:[0-9a-f]{32,}$|:[A-Za-z0-9_][A-Za-z0-9_.-]*$"
"""Matches an image with a digest or a tag. It means the same in Python and in RE2."""
MOVING_TAG = ":latest"

BASELINE_CAPABILITIES = (
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
)

VOLUMES_WITH_SECRET_NAME = ("secret", "azureFile")
VOLUMES_WITH_SECRET_REF = ("cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos")
CSI_SECRET_ATTRIBUTE = "secretname"
"""The CSI attribute, in any letter case, that names a Secret for drivers such as Azure's to
fetch."""
