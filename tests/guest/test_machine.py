"""What needs a whole machine, or changes it. These run only in a guest: `make test-guest`."""

import contextlib
import os
import re
import threading
from pathlib import Path

import pytest

import rig
from settings import setting
from truth import LEDGER_ERROR, assert_ledger, long_wait, seconds

pytestmark = pytest.mark.core

HZ = 199
CPU1_ONLINE = Path("/sys/devices/system/cpu/cpu1/online")


@contextlib.contextmanager
def sleeper():
    with rig.background(rig.workload("never_wakes")) as process:
        rig.read_line(process)
        rig.wait_until(lambda: rig.process_state(process.pid) == "S", "the sleep")
        yield process


def all_tids():
    return {int(task.name) for task in Path("/proc").glob("[0-9]*/task/*")}


@pytest.fixture(scope="module")
def whole_system(tmp_path_factory):
    """A recording, and the threads that lived through it. One keeps calling the 9p module."""
    done = threading.Event()

    def ask_the_host():
        while not done.wait(0.005):
            os.statvfs("/usr")

    asker = threading.Thread(target=ask_the_host)
    asker.start()
    try:
        with sleeper():
            before = all_tids()
            recording = rig.record(tmp_path_factory.mktemp("system"), "-F", HZ, "-d", 2)
            return recording, before & all_tids()
    finally:
        done.set()
        asker.join()


def test_the_whole_system_has_every_thread_for_the_whole_duration(whole_system):
    recording, survivors = whole_system
    profile = recording.json()
    lifetimes = {thread["tid"]: seconds(thread, *rig.STATES) for thread in profile["threads"]}
    assert {1, 2} < survivors
    assert {tid: lifetimes.get(tid) for tid in survivors} == pytest.approx(
        dict.fromkeys(survivors, 2), rel=LEDGER_ERROR
    )
    assert sum(seconds(thread, "cpu") for thread in profile["threads"]) <= 2 * os.cpu_count()


def test_kernel_threads_have_stacks_and_are_asleep_when_idle(whole_system):
    recording, _ = whole_system
    stacks = recording.stacks()
    assert stacks.time("kthreadd", "kthreadd_[k]", "[sleep]") == long_wait(2)
    assert stacks.time("never_wakes", re.compile(r"^_start\b"), "inner", "[sleep]") == long_wait(2)
    assert stacks.time("worker_thread_[k]", "[sleep]") > 2
    kernel_threads = stacks.under("kthread_[k]")
    assert not kernel_threads.under("[truncated]")
    assert not stacks.under(
        re.compile(r"bpf_prog_|__bpf_trace_|kprobe_(?!optimizer)|ftrace_"), "[sleep]"
    )


def test_a_module_s_frames_have_names(whole_system):
    recording, _ = whole_system
    symbols = rig.run("grep", "-w", "p9_client_rpc", "/proc/kallsyms").stdout
    assert "[9pnet]" in symbols
    assert recording.stacks().time("v9fs_statfs_[k]", "p9_client_rpc_[k]") > 0


def test_a_cgroup_is_its_subtree_and_nothing_else(tmp_path):
    inner = Path("/sys/fs/cgroup/service/inner")
    inner.mkdir(parents=True)
    with sleeper() as member, sleeper() as nested, sleeper():
        (inner.parent / "cgroup.procs").write_text(str(member.pid))
        (inner / "cgroup.procs").write_text(str(nested.pid))
        recording = rig.record(tmp_path, "--cgroup", inner.parent, "-d", "500ms")
    assert {thread["pid"] for thread in recording.json()["threads"]} == {member.pid, nested.pid}
    assert recording.stacks().time("main", "inner", "[sleep]") == long_wait(1)


def test_a_cpu_that_comes_online_is_recorded_each_time(tmp_path):
    # dwell looks for new CPUs once a second, and reports the gap.
    burn = f"echo 1 >{CPU1_ONLINE}; sleep 1.5; taskset -c 1 {rig.workload('burn_and_sleep')}"
    script = f"{burn}; echo ===; echo 0 >{CPU1_ONLINE}; {burn}"
    with setting(CPU1_ONLINE, "0"):
        recording = rig.record(tmp_path, "-F", HZ, "--", "sh", "-ec", script)
    threads = [thread for thread in recording.json()["threads"] if thread["name"] == "alternate"]
    threads.sort(key=lambda thread: thread["tid"])
    for thread, output in zip(threads, recording.stdout.split("==="), strict=True):
        measured = rig.measured(output)
        assert_ledger(thread, measured)
        burned = recording.stacks("--mode", "cpu", "-t", thread["tid"]).time("life_run", "burn")
        rig.assert_sampled(burned, measured["burn.cpu"], HZ)


def test_hidden_kernel_addresses_cost_only_kernel_names(tmp_path):
    with setting(Path("/proc/sys/kernel/kptr_restrict"), "2"):
        recording = rig.record(tmp_path, "-q", "-F", HZ, "--", rig.workload("deep_recursion"))
    assert "kptr_restrict" in recording.stderr
    waits = recording.stacks("--mode", "off-cpu").under("_start", "bottom")
    assert waits.time() == long_wait(recording.measured["bottom.off_cpu"])


def test_a_full_disk_is_an_error_that_spares_what_was_written(tmp_path):
    rig.run("mount", "-t", "tmpfs", "-o", "size=8m", "small", tmp_path)
    older = [tmp_path / "profile.dwell", tmp_path / "profile.collapsed"]
    for path in older:
        path.write_text("older")
    fill = f"sleep 3; cat /dev/zero >{tmp_path}/ballast 2>/dev/null; {rig.workload('four_states')}"
    result = rig.dwell("record", "-F", HZ, "-o", older[0], "--", "sh", "-c", fill, check=False)
    assert result.returncode == 1
    assert re.search("disk is full|No space left", result.stderr)

    rest = rig.Recording(Path(re.search(r"until then is in (\S+)", result.stderr)[1]))
    assert rest.stacks().time("sleep", "[sleep]") > 1
    rig.run("sh", "-c", f"cat /dev/zero >>{tmp_path}/ballast", check=False)
    result = rig.dwell("report", rest.path, "-o", older[1], check=False)
    assert result.returncode == 1
    assert "No space left" in result.stderr
    assert [path.read_text() for path in older] == ["older", "older"]
