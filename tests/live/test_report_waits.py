"""Wait classes and activities, from real stacks."""

import re
import signal
import subprocess
from pathlib import Path

import pytest

import rig
from truth import LONG_WAIT_ERROR

HZ = 4999
SOURCES = rig.TESTS / "workloads"
WAITERS = (
    pytest.param("disk", marks=pytest.mark.real_machine),
    *("lock", "lock:rwlock", "condition", "condition:all", "condition:sem", "join", "disk:aio"),
    *("network:unix", "network:tcp", "pipe", "poll:poll", "poll:select", "poll:epoll"),
    *("timer", "child", "page-fault", "other", "other:futex"),
)


def class_in(name):
    return name.split(":")[0]


def longest_class(thread):
    return max(thread["waits"], key=thread["waits"].get)


def assert_waited(recording, name, found_ns):
    """The workload's own figure is all its time off the CPU, with some of the thread's queueing."""
    found, true = found_ns / 1e9, recording.measured[name]
    queued = min(recording.thread(name)["runqueue_ns"] / 1e9, max(true - found, 0))
    rig.assert_sampled(found + queued, true, HZ)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    # The build folder is on a disk, which /tmp may not be.
    command = (rig.workload("wait_classes"), rig.BUILD)
    return rig.record(tmp_path_factory.mktemp("waits"), "-F", HZ, "--", *command)


@pytest.mark.parametrize("name", WAITERS)
def test_a_wait_gets_its_class(recording, name):
    assert_waited(recording, name, recording.thread(name)["waits"][class_in(name)])


def test_only_taking_a_lock_is_a_lock_wait(recording):
    for name in ("lock", "lock:rwlock"):
        assert_waited(recording, name, recording.thread(name)["activities"]["lock-wait"])
    for name in ("condition", "join"):
        assert recording.thread(name)["activities"]["lock-wait"] / 1e9 <= rig.sampling_error(0, 99)


def test_the_summary_names_the_class_and_the_waiting_function(recording):
    summary = recording.report("--limit", 0)
    for row in (
        r"lock +on_mutex < run_waiter.*\n +\w*mutex_lock\S* on lock mutex",
        r"page-fault +on_fault < run_waiter",
    ):
        assert re.search(row, summary), summary


@pytest.mark.real_machine
def test_a_c_library_without_symbols_gives_the_same_classes(tmp_path):
    script = 'mount -t tmpfs none /usr/lib/debug; "$DWELL" record -o "$OUT" -- "$PROGRAM"'
    bare = rig.Recording(tmp_path / "bare.dwell")
    names = {"OUT": str(bare.path), "PROGRAM": str(rig.workload("wait_classes"))}
    rig.in_namespace(script, env={"PATH": "/usr/bin"} | names)
    assert bare.stacks().time(re.compile(r"^\[libc")) > 0
    for name in ("lock", "lock:rwlock", "condition", "condition:all", "condition:sem", "join"):
        assert longest_class(bare.thread(name)) == class_in(name)


def states_by_name(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return {(task / "comm").read_text().strip(): rig.process_state(task.name) for task in tasks}


@pytest.mark.core
def test_the_kernels_own_locks_are_locks(tmp_path):
    """Two are already waited for when recording starts, and the third is fought over."""
    with rig.background(rig.workload("kernel_locks"), tmp_path, stdin=subprocess.PIPE) as process:
        rig.read_line(process)
        blocked = {"inode": "D", "position": "D"}.items()
        rig.wait_until(lambda: blocked <= states_by_name(process.pid).items(), "the locks")
        recording = rig.record(tmp_path, "-F", 999, "-d", 0.5, "-p", process.pid)
    for name in ("inode", "position", "mmap"):
        thread = recording.thread(name)
        assert thread["waits"]["lock"] == sum(thread["waits"].values()) > 0, name


@pytest.mark.core
def test_a_sleep_that_resumes_after_a_stop_is_a_timer(tmp_path):
    with rig.background("sleep", 600) as process:
        asleep = Path(f"/proc/{process.pid}/wchan")
        rig.wait_until(lambda: "nanosleep" in asleep.read_text(), "the sleep")
        threads = {}
        for name, number, state in (("other", signal.SIGSTOP, "T"), ("timer", signal.SIGCONT, "S")):
            process.send_signal(number)
            rig.wait_until(lambda state=state: rig.process_state(process.pid) == state, state)
            threads[name] = rig.record(tmp_path, "-d", 0.2, "-p", process.pid).thread("sleep")
    for name, thread in threads.items():
        assert thread["waits"][name] == pytest.approx(thread["sleep_ns"], rel=LONG_WAIT_ERROR)


@pytest.mark.real_machine
def test_pythons_waits(tmp_path):
    recording = rig.record(tmp_path, "--", "/usr/bin/python3", SOURCES / "python_waits.py")
    classes = {thread["tid"]: longest_class(thread) for thread in recording.json()["threads"]}
    tids = dict(re.findall(r"^thread (\S+) (\d+)$", recording.stdout, re.MULTILINE))
    assert len(tids) == 7
    assert {name: classes[int(tid)] for name, tid in tids.items()} == {
        name: class_in(name) for name in tids
    }


@pytest.mark.real_machine
def test_a_jvms_waits(tmp_path):
    """Only a method's name tells a ReentrantLock from a pool, or a join from Object.wait."""
    rig.run("javac", "-d", tmp_path, SOURCES / "Waits.java")
    recording = rig.record(tmp_path, "--", "java", "-XX:-UsePerfData", "-cp", tmp_path, "Waits")
    names = ("timer", "lock", "lock:reentrant", "join", "condition", "condition:pool")
    found = {name: longest_class(recording.thread(name)) for name in names}
    assert found == {name: class_in(name) for name in names}
    assert longest_class(recording.thread("VM Thread")) == "condition"
