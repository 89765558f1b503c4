"""The shell script that a probe's pod runs, and the parser of its report."""

import re
from collections.abc import Sequence

from autoscaler.model.nodes import Probe

_MAX_TARGETS = 64
_TARGET = re.compile(
    r"(?:([A-Za-z0-9][A-Za-z0-9.-]{0,252})|\[([0-9A-Fa-f:.]{2,45})\]):([0-9]{1,5})"
)
_REPORT = re.compile(r"millicpus=([0-9]{1,8}) gpus=([0-9]{1,4}) reached=([01]*)\n?")

# It needs bash and coreutils. Kubernetes would turn two dollar signs in a row into one.
_SCRIPT = r"""
cgroup=${PROBE_CGROUP:-/sys/fs/cgroup}
unset OMP_NUM_THREADS OMP_THREAD_LIMIT
cores=$(nproc) || exit
millicpus=$((cores * 1000))
if [[ -r $cgroup/cpu.max ]]; then
  read -r quota period <"$cgroup/cpu.max"
elif [[ -r $cgroup/cpu/cpu.cfs_quota_us ]]; then
  read -r quota <"$cgroup/cpu/cpu.cfs_quota_us"
  read -r period <"$cgroup/cpu/cpu.cfs_period_us"
fi
if [[ $quota =~ ^[0-9]+$ ]] && ((quota * 1000 / period < millicpus)); then
  millicpus=$((quota * 1000 / period))
fi

# A GPU that has failed is left out, or is listed with an error in place of a reading.
gpus=0
PATH+=:/usr/local/nvidia/bin # where GKE mounts the driver
while read -r line; do
  [[ $line == GPU-* && ! ${line,,} =~ err|reset|lost ]] && gpus=$((gpus + 1))
done < <(timeout -k 1 30 nvidia-smi --query-gpu=uuid,temperature.gpu --format=csv,noheader)

# Some network plugins apply a policy only moments after the pod starts, yet before any job would.
(($#)) && sleep "${PROBE_SETTLE:-3}"
dials=() reached=
while (($#)); do
  timeout -k 1 5 "$BASH" -c 'exec 3<>"/dev/tcp/$1/$2"' dial "$1" "$2" &
  dials+=("$!")
  shift 2
done
for dial in "${dials[@]}"; do
  if wait "$dial"; then reached+=1; else reached+=0; fi
done

echo "millicpus=$millicpus gpus=$gpus reached=$reached" >"${PROBE_REPORT:-/dev/termination-log}"
"""

COMMAND = ("bash", "-c", _SCRIPT, "probe")


def arguments(targets: Sequence[str]) -> list[str]:
    """Returns each target's host and port. Raises ValueError if one is not `host:port`."""
    if len(targets) > _MAX_TARGETS:
        raise ValueError(f"a probe tries at most {_MAX_TARGETS} addresses")
    words = []
    for target in targets:
        if not (match := _TARGET.fullmatch(target)) or not 0 < int(match[3]) < 2**16:
            raise ValueError(f"{target!r} is not host:port")
        words += [match[1] or match[2], match[3]]
    return words


def read_report(message: object, targets: Sequence[str]) -> Probe:
    match = _REPORT.fullmatch(message) if isinstance(message, str) else None
    if not match or len(match[3]) != len(targets):
        return Probe("its report cannot be read")
    reached = {target: flag == "1" for target, flag in zip(targets, match[3], strict=True)}
    return Probe(cpus=int(match[1]) / 1000, gpus=int(match[2]), reached=reached)
