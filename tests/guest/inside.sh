#!/bin/bash
# Usage, in a guest: inside.sh BUILD_FOLDER PYTEST_ARGUMENT...
# Runs pytest, then fails if the kernel has complained. DWELL_PROGRAM names another build's file.
set -euo pipefail

# From a shared folder, programs would wait for their pages, and deleted ones would vanish.
export DWELL_BUILD=/tmp/build
mkdir "$DWELL_BUILD"
cp -r "$1/native" "$1/workloads" "$DWELL_BUILD"
cp "$1/${DWELL_PROGRAM:-dwell}" "$DWELL_BUILD/dwell"
shift

echo "Linux $(uname -r)"
status=0
PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 /usr/bin/python3 -B -m pytest "$@" || status=$?

if dmesg | grep -E -A 30 'WARNING:|BUG:|Oops|Call Trace:' ||
    [[ $(</proc/sys/kernel/tainted) != 0 ]]; then
    echo "The kernel warned, or is tainted: $(</proc/sys/kernel/tainted)" >&2
    exit 1
fi
exit "$status"
