"""What a cgroup's limits cost a thread, against the cgroup's own counts."""

import contextlib
import os
import re
from pathlib import Path

import pytest

import rig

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


def record_spinner(folder, period_us, seconds):
    """A loop with 10 ms a period, killed after so long: its recording, and its cgroup's counts."""
    with cgroup("cpu") as (group, inside):
        if (group / "cpu.max").exists():
            (group / "cpu.max").write_text(f"10000 {period_us}")
            (group / "cpu.weight").write_text("10000")
        else:
            (group / "cpu.cfs_period_us").write_text(str(period_us))
            (group / "cpu.cfs_quota_us").write_text("10000")
            (group / "cpu.shares").write_text("100000")
        work = ("sh", "-c", "while :; do :; done")
        command = ("timeout", "-s", "KILL", "--foreground", seconds, *inside, *work)
        recording = rig.record(folder, "--", *command, check=False)
        counts = dict(re.findall(r"(\w+) (\d+)", (group / "cpu.stat").read_text()))
    return recording, counts


@pytest.mark.core
def test_throttled_time_is_what_the_cgroup_counts(tmp_path):
    recording, counts = record_spinner(tmp_path, 100_000, 5)
    true = int(counts.get("throttled_usec", 0)) / 1e6 + int(counts.get("throttled_time", 0)) / 1e9
    stacks = recording.stacks("--causes", "--comm", "^sh$")
    assert true > 1
    # The cgroup may count all of its last period, although the thread has gone.
    assert stacks.time("[runqueue]", "[throttled]") == pytest.approx(true, rel=0.05)


@pytest.mark.real_machine
def test_a_wait_that_ends_before_the_quota_is_refilled_is_throttled_too(tmp_path):
    """From Linux 6.18, a kill doesn't wait for the next period."""
    recording, _ = record_spinner(tmp_path, 1_000_000, 0.8)
    queued = recording.stacks("--causes", "--comm", "^sh$", "--from", "0.3").under("[runqueue]")
    assert queued.time() > 0.3
    assert queued.time("[throttled]") >= 0.9 * queued.time() - recording.stolen
