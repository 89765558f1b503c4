"""What both enforcers share: the rules' names, and the facts that they rest on."""

from enum import StrEnum


class Rule(StrEnum):
    PRIVILEGED = "privileged"
    CAPABILITIES = "capabilities"
    HOST_NAMESPACES = "host_namespaces"
    HOST_PATHS = "host_paths"
    SECRETS = "secrets"
    SERVICE_ACCOUNTS = "service_accounts"
    """Up to here, each is also the key of `allow` that lifts it."""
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
"""Any namespace may use these priority classes, and their pods evict running jobs."""

PINNED_IMAGE = r"@[a-z0-9]+:[0-9a-f]{32,}$|:[A-Za-z0-9_][A-Za-z0-9_.-]*$"
"""A digest or a tag. Python and RE2 read it alike."""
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
"""In any case. Some drivers, such as Azure's, fetch the Secret that it names."""
