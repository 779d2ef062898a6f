"""Every thread of a target is recorded, however it came to be, or dwell says that it wasn't."""

import contextlib
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

import rig
import truth
from steering import children, family, finish, names, recorder


@pytest.fixture
def path(tmp_path):
    return tmp_path / "profile.dwell"


@contextlib.contextmanager
def shell(script):
    with rig.background("bash", "-c", script, stdin=subprocess.PIPE) as process:
        assert rig.read_line(process) == "ready"
        yield process


def pids(recording):
    return {thread["pid"] for thread in recording.json()["threads"]}


def remove_ledger(dwell, pid):
    """Leaves a process's first thread as it would be had the kernel skipped dwell's hooks."""
    # Other descriptors come and go meanwhile.
    maps = rig.run("grep", "-rls", "^map_type:\t29$", f"/proc/{dwell.pid}/fdinfo", check=False)
    task_storage = Path(maps.stdout.split()[0]).read_text()
    pidfd = os.pidfd_open(pid)
    key = pidfd.to_bytes(4, "little")
    number = re.search(r"map_id:\t(\d+)", task_storage)[1]
    rig.run("/usr/sbin/bpftool", "map", "delete", "id", number, "key", *key, pass_fds=[pidfd])
    os.close(pidfd)


def test_a_process_brings_the_descendants_that_it_has_already(tmp_path):
    with shell("sleep 99 & (sleep 99 & echo ready; wait) & wait") as master, family():
        workers = children(master.pid)
        below = rig.run("pgrep", "--parent", ",".join(map(str, workers))).stdout.split()
        recording = rig.record(tmp_path, "-p", master.pid, "-d", "200ms")
    assert len(workers + below) == 3
    assert pids(recording) == {master.pid, *workers, *map(int, below)}


def test_dwell_leaves_itself_out_of_an_ancestor(path):
    rig.run("bash", "-c", f"sleep 9 >&- 2>&- & {rig.DWELL} record -p $$ -d 200ms -o {path}; true")
    assert names(rig.Recording(path)) == {"bash", "sleep"}


def test_an_exec_makes_no_further_process_or_thread(tmp_path):
    script = "for i in 1 2 3 4 5 6 7 8 9 10; do /bin/true; done"
    assert "11 threads in 11 processes" in rig.record(tmp_path, "--", "sh", "-c", script).report()


@pytest.mark.core
def test_the_workers_of_io_uring(tmp_path):
    recording = rig.record(tmp_path, "--", rig.workload("uring_reads"))
    workers = [t for t in recording.json()["threads"] if t["tid"] != t["pid"]]
    assert workers
    assert all(thread["name"].startswith("iou-wrk") for thread in workers)
    on_cpu, queued = (sum(t[state] for t in workers) / 1e9 for state in ("cpu_ns", "runqueue_ns"))
    assert on_cpu + queued >= recording.measured["workers"] * 0.995
    assert recording.query("SELECT * FROM loss WHERE name = 'threads'") == []


def test_a_child_that_the_hooks_missed_is_found_and_counted(path):
    script = "echo ready; read; sleep 99 & echo $!; wait"
    with shell(script) as target, recorder(path, "-p", target.pid) as dwell:
        os.write(target.stdin.fileno(), b"\n")
        child = int(rig.read_line(target))
        wchan = Path(f"/proc/{child}/wchan")
        rig.wait_until(lambda: "nanosleep" in wchan.read_text(), "the child's sleep")
        remove_ledger(dwell, child)
        time.sleep(1.5)
        recording = finish(dwell, path)
    assert recording.stacks("-p", child).time("clock_nanosleep") >= 0.4
    assert recording.query("SELECT count FROM loss WHERE name = 'threads'") == [(1,)]


def test_cpu_time_that_no_ledger_holds_is_warned_of(path):
    spin = "import threading as t, time; t.Thread(target=time.sleep, args=[99]).start()\n"
    spin += "time.sleep(1.1); print('ready', flush=True); input()\nwhile True: pass"
    with rig.background("python3", "-c", spin, stdin=subprocess.PIPE) as target:
        rig.read_line(target)
        with recorder(path, "-p", target.pid) as dwell:
            remove_ledger(dwell, target.pid)
            os.write(target.stdin.fileno(), b"\n")
            rig.wait_until(lambda: rig.Recording(path).query("SELECT * FROM note"), "a note")
            warning = finish(dwell, path).stderr
    assert f"process {target.pid} has CPU time that the recording lacks" in warning


@pytest.mark.parametrize("offset", [86400, -20])
def test_in_a_time_namespace(tmp_path, offset):
    prefix = ("unshare", "--time", "--fork", f"--monotonic={offset}", f"--boottime={offset}")
    recording = rig.record(tmp_path, "--", rig.workload("short_sleeps"), prefix=prefix)
    waited = recording.stacks("--mode", "off-cpu").time("one_long")
    assert waited == truth.long_wait(recording.measured["one_long"])


@pytest.mark.core
def test_a_perf_record_beside_dwell_keeps_its_mappings(tmp_path):
    data = tmp_path / "perf.data"
    rig.record(tmp_path, "--", "perf", "record", "-N", "-e", "cpu-clock", "-o", data, "/bin/true")
    events = rig.run("perf", "script", "--show-mmap-events", "-i", data).stdout
    assert re.search(rf" {os.stat('/bin/true').st_ino} \d+\]: r-xp \S+/true$", events, re.MULTILINE)


def test_what_is_asked_of_the_kernel_does_not_go_by_its_version(tmp_path):
    trace, asked = tmp_path / "trace", []
    strace = ("strace", "-fv", "-e", "trace=perf_event_open", "-o", trace)
    for disguise in ((), ("setarch", "--uname-2.6")):
        recording = rig.record(tmp_path, "--", "sleep", 0.1, prefix=(*disguise, *strace))
        asked.append(re.findall(r"mmap2=1|build_id=1", trace.read_text()))
    assert asked[0] and asked[0] == asked[1]
    slept = recording.stacks().time("__libc_start_main", "clock_nanosleep")
    truth.assert_slept(slept, 0.1, recording)
