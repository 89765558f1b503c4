"""`autoscaler cluster invite` and `join`: invite a donated cluster, and take in its credential."""

import asyncio
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from autoscaler.api.onboarding import GET_ADMISSION, JOIN, ClusterName, SeenIdentity
from autoscaler.cli.folders import Check, fill
from autoscaler.cli.onboarding import Name, describe_admission
from autoscaler.cli.options import DEFAULT_SERVER, AsJson, Server, admin_client
from autoscaler.cli.output import print_json, say
from autoscaler.cli.qualify import DEFAULT_FLEET, FleetOption, KubeconfigOption, fleet_with, qualify
from autoscaler.errors import UserError
from autoscaler.fleet import Fleet
from autoscaler.model.clusters import ClusterError
from autoscaler.model.onboarding import Identity
from autoscaler.onboarding.stages import differs

if TYPE_CHECKING:
    from autoscaler.kube.credential import Credential

app = typer.Typer()


@app.command()
def invite(
    name: Name,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="By default invitation-CLUSTER.")
    ] = None,
    fleet: FleetOption = DEFAULT_FLEET,
    check: Check = False,
    as_json: AsJson = False,
) -> None:
    """Write the manifest that a donor applies, and a note of what it permits."""
    from autoscaler.gitops.invitation import invitation_files

    files = invitation_files(_fleet_with_donor(fleet, name), name)
    fill(out or Path(f"invitation-{name}"), "invite", files, check=check, as_json=as_json)


@app.command()
def join(
    name: Name,
    credential: Annotated[Path, typer.Argument(metavar="CREDENTIAL", help="The donor's file.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Even if it is for another cluster than before.")
    ] = False,
    fleet: FleetOption = DEFAULT_FLEET,
    kubeconfig: KubeconfigOption = None,
    server: Server = DEFAULT_SERVER,
    as_json: AsJson = False,
) -> None:
    """Check a donor's credential, put it into the kubeconfig, and pin the cluster's identity."""
    from autoscaler.kube.credential import read_credential
    from autoscaler.kube.credential_store import kubeconfig_for, store_credential

    context = _fleet_with_donor(fleet, name).clusters[name].context or name
    given, config = read_credential(credential), kubeconfig_for(context, kubeconfig)
    client, kept = admin_client(server), "If that is meant, add --replace. Nothing was changed."
    if config.is_anothers(context) and not replace:
        raise UserError(f"{config.path} has a context '{context}' that no join made. {kept}")
    before = client.call(GET_ADMISSION, ClusterName(cluster=name))
    pinned = Identity(before.pinned.ca, before.pinned.uid)
    identity = asyncio.run(_identity_behind(given))
    changed = before.stage != "revoked" and differs(pinned, identity)
    if changed and not replace:
        raise UserError(f"this is not the cluster that joined as {name}. {kept}")
    store_credential(config.path, context, given)
    reply = client.call(JOIN, SeenIdentity(cluster=name, ca=identity.ca, uid=identity.uid))
    if as_json:
        print_json(reply.to_json() | {"kubeconfig": str(config.path)})
        return
    say("\n".join(describe_admission(reply)))
    say(f"Its context is in {config.path}. If the service reads a copy of that, replace the copy.")
    say(f"{credential} is no longer needed. Delete it.")


app.command()(qualify)


def _fleet_with_donor(path: Path, cluster: str) -> Fleet:
    if not (fleet := fleet_with(path, cluster)).is_donated(cluster):
        fix = f"Set clusters.{cluster}.trust to donated."
        raise UserError(
            f"{cluster} is owned, so it would take any job with no qualification. {fix}"
        )
    return fleet


async def _identity_behind(credential: "Credential") -> Identity:
    from autoscaler.kube.api import connect
    from autoscaler.kube.credential_store import store_credential
    from autoscaler.kube.identity import read_identity

    with tempfile.TemporaryDirectory() as folder:
        trial = store_credential(Path(folder, "kubeconfig"), "trial", credential)
        try:
            async with connect("trial", str(trial.path)) as api:
                identity = await read_identity(api)
        except ClusterError as error:
            fix = (
                f"See that {credential.server} is reachable from here, and that the token is live."
            )
            raise UserError(f"the credential does not work: {error}. {fix}") from None
    if identity.uid is None:
        raise UserError("the credential lacks its rights. Ask the donor to apply the invitation.")
    return identity
