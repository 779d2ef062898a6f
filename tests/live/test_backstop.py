"""The tracepoint backs the `interrupt` hook only while no CPU switches fast."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest

import rig
import steering


def has_backstop(pid):
    for link in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if "sched_exit_tp" in link.read_text():
                return True
    return False


@pytest.mark.skipif(
    b"btf_trace_sched_exit_tp" not in Path("/sys/kernel/btf/vmlinux").read_bytes(),
    reason="this kernel has no such tracepoint",
)
def test_it_goes_in_a_rush_and_comes_back(tmp_path, monkeypatch):
    monkeypatch.delenv("DWELL_BACKSTOP")
    with rig.background(rig.workload("ping_pong"), stdin=subprocess.PIPE) as target:
        assert rig.read_line(target) == "ready"

        def is_gone_after_switching():
            os.write(target.stdin.fileno(), b"\n")
            rig.read_line(target)
            return not has_backstop(dwell.pid)

        with steering.recorder(tmp_path / "r.dwell", "-p", target.pid) as dwell:
            rig.wait_until(lambda: has_backstop(dwell.pid), "the backstop")
            rig.wait_until(is_gone_after_switching, "the backstop to go")
            rig.wait_until(lambda: has_backstop(dwell.pid), "the backstop to come back")
