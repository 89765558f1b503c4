"""Reads a cluster's identity: the digest of its CA and the UID of its kube-system namespace."""

from autoscaler.kube import untrusted
from autoscaler.kube.api import Api, StatusError
from autoscaler.model.clusters import ClusterError
from autoscaler.model.objects import IDENTITY_NAMESPACE
from autoscaler.model.onboarding import Identity


async def read_identity(api: Api) -> Identity:
    """Reads the identity. Only a 403 omits the UID, so that an outage cannot look like another
    cluster.
    """
    try:
        namespace = await api.request("GET", f"/api/v1/namespaces/{IDENTITY_NAMESPACE}")
    except StatusError as error:
        if error.status != 403:
            raise
        return Identity(api.ca)
    if not (uid := untrusted.word(untrusted.part(namespace, "metadata").get("uid"))):
        raise ClusterError(f"the namespace {IDENTITY_NAMESPACE} has no UID")
    return Identity(api.ca, uid)
