"""Selects the accounts and clusters that a statement covers."""

from collections.abc import Collection
from dataclasses import dataclass

from autoscaler.errors import UserError, suggest
from autoscaler.fleet import Fleet


@dataclass(frozen=True)
class StatementScope:
    """The accounts and free clusters that a statement covers."""

    accounts: Collection[str]
    free_clusters: Collection[str]
    """The clusters that no account pays for."""

    def covers(self, account: str | None, cluster: str) -> bool:
        return cluster in self.free_clusters if account is None else account in self.accounts


def narrowed(
    everyone: StatementScope, fleet: Fleet, sponsor: str | None, account: str | None
) -> StatementScope:
    """Narrows a scope to one sponsor or account.

    `account` may name a cluster that has no account, so that its donor can have a statement.
    """
    scope = everyone
    if sponsor is not None:
        sponsors = {spec.sponsor for spec in fleet.accounts.values() if spec.sponsor}
        if sponsor not in sponsors:
            raise UserError(f"no sponsor is called '{sponsor}'. {suggest(sponsor, sponsors)}")
        scope = StatementScope(
            {name for name, a in fleet.accounts.items() if a.sponsor == sponsor}, ()
        )
    if account is None:
        return scope
    if account in scope.accounts:
        return StatementScope({account}, ())
    if account in scope.free_clusters:
        return StatementScope((), {account})
    whose = "" if sponsor is None else f" of {sponsor}"
    choices = suggest(account, {*scope.accounts, *scope.free_clusters})
    raise UserError(f"no account{whose} is called '{account}'. {choices}")
