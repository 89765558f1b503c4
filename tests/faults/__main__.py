"""python -m tests.faults: run many seeds, or replay one with its log."""

import argparse
import multiprocessing
import os
import sys
import time
import traceback

from tests.faults import scenario, trial


def attempt(seed):
    drawn = scenario.draw(seed)
    try:
        verdict = trial.run(drawn)
    except Exception:  # a simulator's crash must print its seed too
        verdict = trial.Verdict({traceback.format_exc(): None})
    report = [
        f"seed {seed} failed",
        *(f"  violated: {violation}" for violation in verdict.violations),
        *(f"  fault: {fault}" for fault in drawn.faults),
        f"  replay: python -m tests.faults --replay {seed}",
    ]
    return verdict, "\n".join(report) if verdict.violations else None


def replay(seed):
    verdict, failure = attempt(seed)
    print(*verdict.log, failure or f"seed {seed} passed", sep="\n")
    return bool(failure)


def soak(seeds, processes):
    began, failures, slowest = time.monotonic(), 0, 0
    with multiprocessing.Pool(processes) as pool:
        for done, (verdict, failure) in enumerate(pool.imap(attempt, seeds), 1):
            if failure:
                failures += 1
                print(failure, flush=True)
            else:
                slowest = max(slowest, verdict.settled_after)
            if done % 50 == 0 or done == len(seeds):
                print(
                    f"{done} of {len(seeds)} seeds in {time.monotonic() - began:.0f} s: "
                    f"{failures} failed, and the rest settled within {slowest} s",
                    flush=True,
                )
    return bool(failures)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=1000)
    parser.add_argument("--processes", type=int, help="the default is one for each core")
    parser.add_argument("--replay", type=int, metavar="SEED")
    args = parser.parse_args()
    if os.environ.get("PYTHONHASHSEED") != "0":  # the order of a set of strings shapes a run
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONHASHSEED": "0"})
    if args.replay is not None:
        return replay(args.replay)
    return soak(range(args.first, args.first + args.seeds), args.processes)


if __name__ == "__main__":
    sys.exit(main())
