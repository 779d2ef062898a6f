"""More than a profiler's tables and buffers are usually made for."""

import os
import re
import signal
import subprocess

import pytest

import rig
import steering
from readers import READERS
from truth import LONG_WAIT_ERROR, assert_lifetime, long_wait, seconds

STACKS = 50_000
THREADS = 250


@pytest.fixture(scope="module")
def distinct_stacks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("distinct")
    # 2,500 waits a second are within one CPU's budget at this frequency, so none is passed over.
    # The buffer lasts while a busy machine keeps dwell waiting for seconds.
    options = ("-F", 1999, "--buffer-size", "256M")
    command = (rig.workload("distinct_stacks"), THREADS, 100_000)
    return rig.record(folder, *options, "--", *command)


def number_spelled_by(stack):
    bits = [name == "one" for name in stack if name in ("zero", "one")]
    assert len(bits) == 16, stack
    return sum(bit << place for place, bit in enumerate(bits))


@pytest.mark.real_machine
def test_distinct_stacks_are_not_merged_swapped_or_dropped(distinct_stacks):
    recording = distinct_stacks
    assert "warning" not in recording.stderr
    stacks = recording.stacks("--mode", "off-cpu", "--by", "thread", "--no-kernel")
    waited = {}
    for stack, time in stacks.under("spelled").items():
        number = number_spelled_by(stack)
        assert stack[1].startswith(f"speller{number % THREADS} (")
        waited[number] = waited.get(number, 0) + time
    assert sorted(waited) == list(range(STACKS))
    assert sum(waited.values()) == long_wait(sum(recording.measured.values()))
    # What is stolen from a thread after it has set its timer is time on a CPU.
    lacking = sum(max(0.1 * (1 - LONG_WAIT_ERROR) - time, 0) for time in waited.values())
    assert lacking <= recording.stolen


@pytest.mark.parametrize("hook", ["", "switch-out"])
def test_over_the_budget_fewer_samples_give_the_same_totals(tmp_path, hook):
    environment = os.environ | {"DWELL_HOOK": hook}
    recording = rig.record(tmp_path, "--", rig.workload("over_budget"), env=environment)
    assert "sampled as seldom as" in recording.stderr
    assert "warning" not in recording.stderr
    hz = 1e9 / recording.meta("widest_tick_ns")
    stacks = recording.stacks("--mode", "off-cpu")
    for function, waited in recording.measured.items():
        rig.assert_sampled(stacks.time(function), waited, hz)


def test_the_monitor_takes_fewer_short_waits_for_the_same_totals(tmp_path):
    run = rig.dwell("monitor", "--dir", tmp_path, "--", rig.workload("over_budget"))
    [path] = tmp_path.glob("*.dwell")
    recording = rig.Recording(path, run.stdout)
    [(taken,)] = recording.query("SELECT count(*) FROM sample WHERE state = 2 AND weight_ns > 0")
    # 100 a second on its one CPU, after a second's worth and 32 for each doubling of the tick.
    assert taken <= 100 * (recording.meta("duration_ns") / 1e9 + 1) + 32 * 20
    hz = 1e9 / recording.meta("widest_tick_ns")
    stacks = recording.stacks("--mode", "off-cpu")
    for function, waited in recording.measured.items():
        rig.assert_sampled(stacks.time(function), waited, hz)


def test_deep_python_stacks_leave_the_target_its_cpu(tmp_path):
    """Unthinned, these snapshots would fill the CPU: one takes longer than a tick."""
    command = ("nice", "-n", -15, "/usr/bin/python3", rig.TESTS / "workloads/deep_python.py")
    recording = rig.record(tmp_path, "-F", 4999, "--buffer-size", "256M", "--", *command)
    assert "sampled as seldom as" in recording.stderr
    # Ticks and short waits each have an eighth of its CPU, and can be up to 1.7 s ahead.
    duration = recording.json()["duration_ns"] / 1e9
    assert recording.meta("bpf_cpu_ns") / 1e9 <= 2 * (duration + 1.7) / 8
    stacks = recording.stacks("--python")
    for function, spent in recording.measured.items():
        found = stacks.time(re.compile(rf"^{function} \("))
        rig.assert_sampled(found, spent, 1e9 / recording.meta("widest_tick_ns"))


BURST = """import threading, time
def nap():
    for _ in range(50): time.sleep(0.005)
print(flush=True); input()
threads = [threading.Thread(target=nap) for _ in range(40)]
for thread in threads: thread.start()
for thread in threads: thread.join()
print(flush=True); input()"""


def test_a_burst_of_short_waits_is_thinned_while_the_reader_is_held_up(tmp_path):
    """Unthinned, its 1,000 snapshots would need twice the ring's room."""
    path = tmp_path / "profile.dwell"
    with rig.background("/usr/bin/python3", "-c", BURST, stdin=subprocess.PIPE) as program:
        rig.read_line(program)
        with steering.recorder(path, "--buffer-size", "8M", "-p", program.pid) as dwell:
            dwell.send_signal(signal.SIGSTOP)
            rig.wait_until(lambda: rig.process_state(dwell.pid) == "T", "dwell to stop")
            print(file=program.stdin, flush=True)
            rig.read_line(program)
            dwell.send_signal(signal.SIGCONT)
            recording = steering.finish(dwell, path)
    report = recording.json()
    assert "samples" not in report["losses"]
    workers = [thread for thread in report["threads"] if thread["tid"] != program.pid]
    waited = sum(seconds(thread, "sleep", "runqueue") for thread in workers)
    found = recording.stacks("--mode", "off-cpu").time(re.compile(r"^Thread\._bootstrap "))
    rig.assert_sampled(found, waited, 1e9 / recording.meta("widest_tick_ns"))


def test_a_stalled_reader_loses_stacks_openly_and_no_time(tmp_path):
    recording = rig.Recording(tmp_path / "profile.dwell")
    command = (rig.DWELL, "record", "-q", "-F", 999, "-o", recording.path, "--")
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with rig.background(*command, rig.workload("flood"), **pipes) as dwell:
        assert rig.read_line(dwell) == "ready"
        dwell.send_signal(signal.SIGSTOP)
        rig.wait_until(lambda: rig.process_state(dwell.pid) == "T", "dwell to stop")
        print(file=dwell.stdin, flush=True)
        while (line := rig.read_line(dwell)) != "ready":
            recording.stdout += line + "\n"
        dwell.send_signal(signal.SIGCONT)
        _, warnings = dwell.communicate(timeout=rig.TIMEOUT)
    assert dwell.returncode == 0

    thread = recording.thread("flooder")
    assert_lifetime(thread, recording.measured)
    assert recording.json()["samples"]["lost"] > 0
    assert re.search(r"\blost\b", warnings)
    assert re.search(r"\blost\b", recording.report())
    for format_name, read in READERS.items():
        stacks = read(recording, "--mode", "off-cpu", "-t", thread["tid"])
        assert stacks.time("[lost]") > 0
        # Nothing says when lost time was spent, so a trace can't draw it at its width.
        if format_name != "trace":
            rig.assert_sampled(stacks.time(), seconds(thread, "sleep", "runqueue"), 999)
