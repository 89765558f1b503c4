"""Simulates months of flaky tests and broken commits, and reports which nodes are quarantined.

Usage: python -m benchmarks.quarantine [FIRST_SEED [PLAIN_MONTHS]]
"""

import statistics
import sys
from collections import defaultdict
from collections.abc import Sequence

from benchmarks.quarantine_month import CLUSTERS, Findings, Month

TARGET_JOBS, TARGET_SHARE = 8, 0.95
"""In plain months this share of bad nodes is caught within so many jobs, and no healthy node is."""


def meets_target(months: Sequence[Findings]) -> bool:
    """Counts a bad node that was still in use at the end, after five failed jobs, as late."""
    spoiled = _spoiled(months)
    bad_nodes = len(spoiled) + sum(sum(month.missed.values()) for month in months)
    in_time = sum(jobs <= TARGET_JOBS for jobs in spoiled)
    return in_time >= TARGET_SHARE * bad_nodes and not any(m.wrongly_quarantined for m in months)


def _month(kind: str, seed: int) -> Findings:
    if kind == "all donated":
        return Month(seed, donated=[name for name, *_ in CLUSTERS]).run()
    return Month(seed, harsh=kind == "harsh", packing=kind != "no packing").run()


def _spoiled(months: Sequence[Findings]) -> list[int]:
    return [jobs for month in months for caught in month.caught.values() for jobs in caught]


def _spread(counts: Sequence[int]) -> str:
    within = ", ".join(
        f"{sum(n <= most for n in counts)} within {most}" for most in (5, TARGET_JOBS)
    )
    return (
        f"{len(counts)} caught, {within}, median {statistics.median(counts):g}, most {max(counts)}"
    )


def _headline(months: Sequence[Findings]) -> str:
    jobs, failed = sum(month.jobs for month in months), sum(month.failed for month in months)
    return (
        f"{jobs:,} jobs, {failed / jobs:.0%} failed; "
        f"healthy nodes quarantined: {sum(month.wrongly_quarantined for month in months)}; "
        f"bad nodes: {_spread(_spoiled(months))}; "
        f"still in use after 5: {[month.missed for month in months if month.missed] or 'none'}"
    )


def _report(kind: str, months: Sequence[Findings]) -> None:
    print(f"{kind}, all months: {_headline(months)}")
    caught = defaultdict[tuple[str, str], list[int]](list)
    for month in months:
        for group, spoiled in month.caught.items():
            caught[group] += spoiled
    for group, spoiled in sorted(caught.items()):
        print(f"  {', '.join(group)}: {_spread(spoiled)}")
    if kind == "plain":
        print(f"  The target is {'met' if meets_target(months) else 'missed'}.")


def main(seed: int = 100, plain_months: int = 12) -> None:
    scenarios = {"plain": plain_months, "no packing": plain_months, "all donated": 1, "harsh": 1}
    for kind, count in scenarios.items():
        months = []
        for its_seed in range(seed, seed + count):
            months.append(_month(kind, its_seed))
            print(f"{kind}, seed {its_seed}: {_headline(months[-1:])}", flush=True)
        _report(kind, months)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
