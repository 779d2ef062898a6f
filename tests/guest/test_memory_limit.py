"""A thread that its cgroup's memory limit holds back has a class of wait for that."""

from pathlib import Path

import pytest

import rig
import settings  # noqa: F401 - it refuses to run outside a guest

pytestmark = pytest.mark.core


def test_memory_over_the_high_mark_is_a_memory_limit(tmp_path):
    root = Path("/sys/fs/cgroup")
    (root / "cgroup.subtree_control").write_text("+memory")
    group = root / "tight"
    group.mkdir()
    (group / "memory.high").write_text("4M")
    script = f"echo $$ >{group}/cgroup.procs; exec dd if=/dev/zero of=/dev/null bs=32M count=1"
    recording = rig.record(
        tmp_path,
        "-d",
        1.5,
        "--",
        "timeout",
        "-s",
        "KILL",
        "--foreground",
        1,
        "sh",
        "-c",
        script,
        check=False,
    )
    group.rmdir()
    waits = recording.thread("dd")["waits"]
    assert max(waits, key=waits.get) == "mem-limit"
