"""What a backup and a restore do with each key. Names here lack the `autoscaler:` prefix."""

import re
from enum import Enum, auto
from fnmatch import translate

from autoscaler.store.connection import Connection, key


class BackupRule(Enum):
    REPLACED = auto()
    """The books, and any key that is not listed below."""
    MERGED = auto()
    """Facts that stay true. What Redis has stays, and the backup adds to it."""
    WHILE_FRESH = auto()
    """The fleet at one moment, which misleads once that has passed."""
    NEVER = auto()
    """Secrets, and what belongs to running processes."""


_PATTERNS = {
    BackupRule.MERGED: "job:* trace:* jobs:unserved cordons cordons:lifted sessions "
    "gateway:agent:* gateway:audit admissions quarantines windows train artifacts:* footprint "
    "releases",
    BackupRule.WHILE_FRESH: "runners rescues jobs:open deliveries:*",
    BackupRule.NEVER: "gateway:pass:* gateway:passes:* gateway:registrations:* jobs:news steps:* "
    "gateway:registered:* artifact-key lease replicas replica:* serving relay:* staged:*",
}
_RULES = {
    how: re.compile("|".join(map(translate, patterns.split())))
    for how, patterns in _PATTERNS.items()
}


def rule_for(name: str) -> BackupRule:
    return next((how for how, rule in _RULES.items() if rule.match(name)), BackupRule.REPLACED)


async def names_in(connection: Connection) -> set[str]:
    names, cursor = set[str](), 0
    while True:
        async with connection.call() as redis:
            cursor, found = await redis.scan(cursor, match=key("*"), count=1000)
        names.update(name.removeprefix(key("")) for name in found)
        if not cursor:
            return names
