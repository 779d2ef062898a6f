"""What a cgroup's limits cost a thread, against the cgroup's own counts."""

import contextlib
import os
import re
from pathlib import Path

import pytest

import rig

pytestmark = pytest.mark.core

JOIN = 'echo $$ >"$0/cgroup.procs"; exec "$@"'


@contextlib.contextmanager
def cgroup(controller):
    """A new cgroup with the controller, of either version, and a command that runs others in it."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    old = [row[1] for row in mounts if row[2] == "cgroup" and controller in row[3].split(",")]
    root = Path(old[0] if old else next(row[1] for row in mounts if row[2] == "cgroup2"))
    if not old and controller not in (root / "cgroup.subtree_control").read_text().split():
        (root / "cgroup.subtree_control").write_text(f"+{controller}")
    group = root / f"dwell-quota-{os.getpid()}"
    group.mkdir()
    try:
        yield group, ("sh", "-c", JOIN, group)
    finally:
        rig.wait_until(lambda: not (group / "cgroup.procs").read_text(), "an empty cgroup")
        group.rmdir()


def test_throttled_time_is_what_the_cgroup_counts(tmp_path):
    with cgroup("cpu") as (group, inside):
        if (group / "cpu.max").exists():
            (group / "cpu.max").write_text("10000 100000")
            (group / "cpu.weight").write_text("10000")
        else:
            (group / "cpu.cfs_quota_us").write_text("10000")
            (group / "cpu.shares").write_text("100000")
        work = ("sh", "-c", "while :; do :; done")
        # The cgroup may count all of its last period, although the thread has gone.
        command = ("timeout", "-s", "KILL", "--foreground", 5, *inside, *work)
        recording = rig.record(tmp_path, "--", *command, check=False)
        counts = dict(re.findall(r"(\w+) (\d+)", (group / "cpu.stat").read_text()))
    true = int(counts.get("throttled_usec", 0)) / 1e6 + int(counts.get("throttled_time", 0)) / 1e9
    stacks = recording.stacks("--causes", "--comm", "^sh$")
    assert true > 1
    assert stacks.time("[runqueue]", "[throttled]") == pytest.approx(true, rel=0.05)
