"""Memory stays flat: every key is in the manual's table, and expires if that says so."""

import re
from fnmatch import fnmatchcase

from tests.support.fleets import grant
from tests.support.harness import delivery, signed
from tests.support.programs import ROOT, eventually

# Rows that say one of these name keys that are kept, capped or emptied instead.
NO_EXPIRY = "for good", "until ", "the last "


def documented():
    """Each key's pattern, and whether it must expire."""
    table = (
        (ROOT / "docs/reference/operations.md").read_text().partition("| Keys | Hold | Kept |")[2]
    )
    rows = re.findall(r"^\| (`.*?) \| .* \| (.*) \|$", table.partition("\n\n")[0], re.MULTILINE)
    return {
        re.sub("[A-Z]+|…", "*", name): not kept.startswith(NO_EXPIRY)
        for names, kept in rows
        for name in re.findall("`(.*?)`", names)
    }


async def test_every_key_is_documented_and_expires_as_stated(harness, valkey, sink):
    accounts = {"aws": {"grants": [grant(1000, "2020-01-01", "2999-01-01")]}}
    async with harness({"a": {"account": "aws"}, "b": {}}, accounts=accounts) as h:
        await h.post("clusters/b/cordon")
        for odd in delivery("waiting", 901), delivery("queued", 902, ["unserved"]):
            await h.deliver(**signed(h.github.hook.secret, odd))
        h.queue(seconds=600)
        await h.succeed(h.queue(10))
        await eventually(
            lambda: all(map(valkey.client.keys, ("*:trace:*", "*:history:*", "*:steps:*")))
        )
        lifetimes = {
            name.removeprefix("autoscaler:"): valkey.client.ttl(name)
            for name in valkey.client.scan_iter()
        }

    patterns, faults = documented(), {}
    for name, lifetime in lifetimes.items():
        fitting = [pattern for pattern in patterns if fnmatchcase(name, pattern)]
        if not fitting:
            faults[name] = "is not in the table"
        elif lifetime == -1 and patterns[max(fitting, key=len)]:
            faults[name] = "never expires"
    assert faults == {}
