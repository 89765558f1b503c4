"""Score `autoscaler simulate` on synthetic scenarios, against a bound that knows the future.

BENCH is a folder with scenario.py, which writes the scenarios, and score.py, which audits and
prices a schedule without using this package. They need PyYAML, NumPy and SciPy.
"""

import argparse
import json
import resource
import subprocess
import sys
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

FIGURES = "cash_over_bound", "credit_unused_share", "wait_p99_seconds", "cpu_seconds"


def python(*arguments: object) -> str:
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{arguments[0]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def score(bench: Path, seed: int, scale: float, strategy: str) -> dict[str, Any]:
    with TemporaryDirectory() as folder:
        fleet, trace, runs = (Path(folder, n) for n in ("fleet.yaml", "trace.csv", "runs.csv"))
        python(bench / "scenario.py", seed, folder, "--scale", scale)
        before = cpu_seconds()
        python("-m", "autoscaler", "simulate", fleet, trace, "--runs", runs, "--strategy", strategy)
        took = {"cpu_seconds": cpu_seconds() - before}
        return dict(json.loads(python(bench / "score.py", folder, runs))) | took


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench", type=Path, metavar="BENCH")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--scales", type=float, nargs="+", default=[1])
    parser.add_argument("--strategy", default="lowest-cash")
    arguments = parser.parse_args()

    print("scale", "seed", *FIGURES, sep="\t")
    for scale in arguments.scales:
        scores = []
        for seed in arguments.seeds:
            scores.append(score(arguments.bench, seed, scale, arguments.strategy))
            print(scale, seed, *(f"{scores[-1][f]:.4g}" for f in FIGURES), sep="\t", flush=True)
        print(scale, "mean", *(f"{mean(s[f] for s in scores):.4g}" for f in FIGURES), sep="\t")


if __name__ == "__main__":
    main()
