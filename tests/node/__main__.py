"""Run the scenarios beside a real node: python -m tests.node [PYTEST ARGUMENTS]."""

import os
import signal
import subprocess
import sys

from tests.node.host import FOLDER_VARIABLE, NodeUnavailableError, isolated_node
from tests.support.programs import ROOT

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def stop(number, frame):
    for each in STOP_SIGNALS:  # so that a second Ctrl-C cannot cut the clean-up short
        signal.signal(each, signal.SIG_IGN)
    sys.exit(128 + number)


def main(arguments):
    for each in STOP_SIGNALS:
        signal.signal(each, stop)
    try:
        with isolated_node() as node:
            command = [sys.executable, "-m", "pytest", f"--basetemp={node.folder}/pytest"]
            command += ["-o", "testpaths=tests/node/scenarios", *arguments]
            env = os.environ | {FOLDER_VARIABLE: str(node.folder)}
            return node.run_outside(command, ROOT, env, stdin=subprocess.DEVNULL)
    except NodeUnavailableError as error:
        required = bool(os.environ.get("CI"))
        print(f"{'FAILED' if required else 'SKIPPED'}: the test node cannot run here. {error}")
        return int(required)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
