"""A staged fleet, its folder, and a reading of the few forms of expression that we give Kargo."""

import json
import re
import subprocess
from types import SimpleNamespace

from ruamel.yaml import YAML

from autoscaler.gitops.folder import Folder
from autoscaler.gitops.promotion import kargo_part, promotion_components, promotion_files
from autoscaler.manifests import cluster_manifests, to_yaml
from tests.support.fleets import make_fleet
from tests.support.programs import program

REPOSITORY, TAG, DIGEST = "registry.example:5000/ci/runner", "2.337.0", "sha256:" + "ab" * 32
OLD, NEW = f"{REPOSITORY}:2.336.0", f"{REPOSITORY}:{TAG}@{DIGEST}"
FOLLOWING = {"image": OLD, "image_policy": {"semver": "^2.336.0"}}
GIT = {"repo_url": "https://git.example/fleet.git"}
HUB = {"url": "https://ci.example.com"}


def staged(pools=None, clusters=None, **gitops):
    clusters = clusters or {"first": {"stage": "canary"}, "rest": {}}
    return make_fleet(clusters, pools or {"cpu": FOLLOWING}, hub=HUB, gitops=GIT | gitops)


def of_kind(fleet, kind):
    return [item for item in kargo_part(fleet).manifests if item["kind"] == kind]


def variables(stage):
    [step] = stage["spec"]["promotionTemplate"]["spec"]["steps"]
    return {each["name"]: each["value"] for each in step["vars"]}


def steps(fleet, pool="cpu", stage="canary", token="reader", tag=TAG):
    """By kind, each step's settings once Kargo has filled them in."""
    stages = map(variables, of_kind(fleet, "Stage"))
    [given] = (each for each in stages if (each["pool"], each["stage"]) == (pool, stage))
    [task], [watched] = of_kind(fleet, "PromotionTask"), _watched(fleet, given["repository"])
    assert {each["name"] for each in task["spec"]["vars"]} == given.keys()
    names = {
        "vars": SimpleNamespace(**given),
        "imageFrom": {watched: SimpleNamespace(Tag=tag, Digest=DIGEST)}.get,
        "secret": {"autoscaler-read-token": SimpleNamespace(READ_TOKEN=token)}.get,
        "quote": json.dumps,
        "trim": str.strip,
    }
    return {step["uses"]: _filled(step["config"], names) for step in task["spec"]["steps"]}


def _watched(fleet, repository):
    warehouses = of_kind(fleet, "Warehouse")
    return {w["spec"]["subscriptions"][0]["image"]["repoURL"] for w in warehouses} & {repository}


def _filled(value, names):
    if isinstance(value, dict):
        return {key: _filled(inner, names) for key, inner in value.items()}
    if isinstance(value, list):
        return [_filled(inner, names) for inner in value]
    if "${" not in str(value):
        return value
    text = re.sub(r"\$\{\{(.*?)\}\}|\$\{%(.*?)%\}", lambda m: evaluate(m[1] or m[2], names), value)
    try:
        return json.loads(text)  # as Kargo does, with whatever looks like a number
    except ValueError:
        return text


def evaluate(expression, names):
    python = expression.replace("&&", "and").replace("||", "or").strip()
    python = re.sub(r"(.*) \? (.*) : (.*)", r"\2 if \1 else \3", python)
    return eval(python, {"__builtins__": {}}, names)


def render(fleet, checkout):
    return Folder(checkout / fleet.gitops.path, "render").write(promotion_files(fleet))


def drift(fleet, checkout):
    return Folder(checkout / fleet.gitops.path, "render").drift(promotion_files(fleet))


def promote(fleet, checkout, pool="cpu", stage="canary", tag=TAG):
    """As `yaml-update` does: from where the value starts, its line is replaced, with no quotes."""
    settings = steps(fleet, pool, stage, tag=tag)
    [clone], [update] = settings["git-clone"]["checkout"], settings["yaml-update"]["updates"]
    path = settings["yaml-update"]["path"].removeprefix(f"{clone['path']}/")
    assert [path.rpartition("/")[0]] == clone["sparse"]
    text, (section, key) = (checkout / path).read_text(), update["key"].split(".")
    line, column = YAML().load(text)[section].lc.value(key)
    lines = text.splitlines()
    lines[line] = lines[line][:column] + update["value"]
    (checkout / path).write_text("\n".join(lines) + "\n")
    return checkout / path


def templates(fleet, cluster):
    manifests = cluster_manifests(fleet, cluster)
    return {m["metadata"]["name"]: m for m in manifests if m["kind"] == "PodTemplate"}


def built(fleet, checkout, cluster):
    """The cluster's PodTemplates, through real Kustomize."""
    folder = checkout / fleet.gitops.path / "clusters" / cluster / "pools"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "pools.yaml").write_text(to_yaml(templates(fleet, cluster).values()))
    components = [f"../../../{path}" for path in promotion_components(fleet, cluster)]
    kustomization = {"resources": ["pools.yaml"], "components": components}
    (folder / "kustomization.yaml").write_text(json.dumps(kustomization))
    command = [program("kustomize"), "build", folder]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return {m["metadata"]["name"]: m for m in YAML(typ="safe").load_all(done.stdout)}
