#!/bin/bash
# Stands in for GitHub's runner program. It connects to the tests' broker, and does what that says.
exec 3<>/dev/tcp/203.0.113.10/7000
echo "$HOSTNAME $ACTIONS_RUNNER_INPUT_JITCONFIG" >&3

# The real runner also reports a failed job when it is told to stop. Its exit code then varies.
code_when_stopped=0
trap 'echo stopped >&3; exit "$code_when_stopped"' TERM

while read -r order argument <&3; do
    case $order in
    run)
        bash -ec "$(base64 -d <<<"$argument")" >/tmp/output 2>&1 3>&- &
        wait $!
        echo "$? $(base64 -w0 /tmp/output)" >&3
        ;;
    allocate) printf -v _ "%${argument}s" "" ;;
    code-when-stopped) code_when_stopped=$argument ;;
    esac
done
