"""A thread that the kernel has frozen is in a state of its own, which `ps` shows as D."""

import pytest

import rig
from truth import long_wait, seconds

pytestmark = pytest.mark.core


def test_a_frozen_thread_is_uninterruptible(tmp_path):
    freezer = tmp_path / "freezer"
    freezer.mkdir()
    rig.run("mount", "-t", "cgroup", "-o", "freezer", "none", freezer)
    group = freezer / "test"
    group.mkdir()
    state = group / "freezer.state"
    with rig.background("sh", "-c", "while :; do :; done") as process:
        try:
            (group / "cgroup.procs").write_text(str(process.pid))
            state.write_text("FROZEN")
            rig.wait_until(lambda: state.read_text() == "FROZEN\n", "the freeze")
            assert rig.process_state(process.pid) == "D"
            thread = rig.record(tmp_path, "-d", 0.3, "-p", process.pid).thread("sh")
        finally:
            state.write_text("THAWED")
    group.rmdir()
    rig.run("umount", freezer)
    assert seconds(thread, "uninterruptible") == long_wait(seconds(thread, *rig.STATES))
