"""Describes in words what an invitation permits.

The text is derived from the invitation's objects, so it always matches them.
"""

from collections.abc import Iterable, Iterator, Sequence

from autoscaler.manifests.manifest import Manifest
from autoscaler.manifests.rights import AUTOSCALER, Right, granted

_READS = ("get", "list", "watch")
_WRITES = ("create", "update", "patch", "delete")
_CLAIMS = {
    "read a Secret through the API": (_READS, ("secrets",)),
    "enter a pod": (("get", "create"), ("pods/exec", "pods/attach", "pods/portforward")),
    "read a pod's log": (_READS, ("pods/log",)),
    "change a node": (_WRITES, ("nodes", "nodes/status", "nodes/proxy")),
    "change your ceiling": (_WRITES, ("resourcequotas",)),
    "change a template": (_WRITES, ("podtemplates",)),
    "change a policy": (
        _WRITES,
        (
            "namespaces",
            "networkpolicies",
            "validatingadmissionpolicies",
            "validatingadmissionpolicybindings",
        ),
    ),
    "grant a right": (_WRITES, ("roles", "rolebindings", "clusterroles", "clusterrolebindings")),
}


def rights_table(objects: Sequence[Manifest]) -> list[str]:
    """A Markdown table of each account's permissions. Namespaces with the same ones share a row."""
    rows = ["| Account | In | May |", "|---|---|---|"]
    for (_, account), rights in granted(objects).items():
        places: dict[str, list[str]] = {}
        for namespace in dict.fromkeys(right.namespace for right in rights):
            words = _in_words(right for right in rights if right.namespace == namespace)
            places.setdefault(words, []).append(f"`{namespace}`" if namespace else "the cluster")
        rows += [f"| `{account}` | {', '.join(at)} | {words} |" for words, at in places.items()]
    return list(dict.fromkeys(rows))


def _in_words(rights: Iterable[Right]) -> str:
    verbs: dict[str, list[str]] = {}
    for right in rights:
        what = right.resource + (f" `{right.name}`" if right.name else "")
        verbs.setdefault(what, []).append(right.verb)
    alike: dict[str, list[str]] = {}
    for what, own in verbs.items():
        alike.setdefault("/".join(dict.fromkeys(own)), []).append(what)
    return "; ".join(f"{may} {', '.join(what)}" for may, what in alike.items())


def withheld(objects: Sequence[Manifest]) -> list[str]:
    """List the sensitive actions that the autoscaler's account is not permitted to take."""
    rights = granted(objects)[AUTOSCALER]
    return [
        claim
        for claim, (verbs, resources) in _CLAIMS.items()
        if not any(r.verb in ("*", *verbs) and r.resource in ("*", *resources) for r in rights)
    ]


def confinement(objects: Sequence[Manifest], namespace: str) -> str:
    """Describe the Pod Security level and the policies that isolate the jobs in one namespace."""
    (home,) = (m for m in objects if (m["kind"], m["metadata"]["name"]) == ("Namespace", namespace))
    level = home["metadata"]["labels"]["pod-security.kubernetes.io/enforce"]
    words = [f"Pod Security is `{level}`"]
    if level == "privileged":
        words[0] += ", so **a job can take over its node**"
    if not any(item["kind"] == "ValidatingAdmissionPolicy" for item in objects):
        words.append("**No admission policy is included**")
    policies = {
        item["metadata"]["name"]: item["spec"]["egress"]
        for item in objects
        if item["kind"] == "NetworkPolicy" and item["metadata"]["namespace"] == namespace
    }
    if not policies:
        words.append("**No network policy is included**")
    for name, rules in policies.items():
        who = "Nothing may connect to a job. It" if name == "runners" else "Its runner also"
        words.append(f"{who} reaches {'; '.join(map(_destination, rules))}")
    return ". ".join(words) + "."


def _destination(rule: Manifest) -> str:
    ports = dict.fromkeys(
        str(port["port"]) + (f"-{port['endPort']}" if "endPort" in port else "")
        for port in rule.get("ports", ())
    )
    peers = ", ".join(dict.fromkeys(_peers(rule["to"])))
    return f"only port {'/'.join(ports)} of ({peers})" if ports else peers


def _peers(peers: Sequence[Manifest]) -> Iterator[str]:
    blocks = [peer["ipBlock"] for peer in peers if "ipBlock" in peer]
    for peer in peers:
        if selector := peer.get("namespaceSelector"):
            yield f"pods in `{selector['matchLabels']['kubernetes.io/metadata.name']}`"
    if any("10.0.0.0/8" in block.get("except", ()) for block in blocks):
        yield "public addresses"
    else:
        yield from (block["cidr"] for block in blocks)


def host_paths(objects: Sequence[Manifest]) -> dict[str, list[str]]:
    """The host paths that each DaemonSet and Deployment in the manifest mounts."""
    return {
        f"{item['metadata']['namespace']}/{item['metadata']['name']}": [
            volume["hostPath"]["path"]
            for volume in item["spec"]["template"]["spec"].get("volumes", ())
            if "hostPath" in volume
        ]
        for item in objects
        if item["kind"] in ("DaemonSet", "Deployment")
    }
