"""Each kind of target holds the threads that it should, for the time that it should."""

import contextlib
import os
import pty
import re
import signal
import time
from pathlib import Path

import pytest

import monitoring
import rig
from steering import add_visitors, family, finish, names, recorder, send, tid_of
from truth import assert_slept

RESIDENTS = {"family", "worker", "idler"}
VISITORS = {"latecomer", "offspring"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "profile.dwell"


@pytest.fixture
def cgroup():
    mounts = (line.split() for line in Path("/proc/mounts").read_text().splitlines())
    root = Path(next(fields[1] for fields in mounts if fields[2] == "cgroup2"))
    top = root / f"dwell-test-{os.getpid()}"
    (top / "inner").mkdir(parents=True)
    yield top
    rig.wait_until(lambda: "populated 0" in (top / "cgroup.events").read_text(), "an empty cgroup")
    (top / "inner").rmdir()
    top.rmdir()


def test_a_process_brings_its_later_threads_and_children(path):
    with family() as target, family() as other, recorder(path, "-p", target.pid) as dwell:
        add_visitors(target)
        add_visitors(other)
        recording = finish(dwell, path)
    threads = recording.json()["threads"]
    assert sorted(thread["name"] for thread in threads) == sorted(RESIDENTS | VISITORS)
    assert other.pid not in {thread["pid"] for thread in threads}
    assert recording.thread("latecomer")["pid"] == target.pid
    for visitor in VISITORS:
        assert_slept(recording.stacks("--comm", visitor).time("visit", "[sleep]"), 0.1, recording)


def test_threads_alone(path):
    with family() as target:
        tids = [tid_of(target.pid, "worker"), target.pid]
        with recorder(path, "-t", f"{tids[0]},{tids[1]}") as dwell:
            add_visitors(target)
            recording = finish(dwell, path)
    assert {thread["tid"] for thread in recording.json()["threads"]} == set(tids)


@pytest.mark.parametrize("option", ["-p", "-t"])
def test_the_recording_ends_with_its_target(path, option):
    with family() as target, recorder(path, option, target.pid) as dwell:
        add_visitors(target)
        target.stdin.close()
        assert finish(dwell, path, stop=None).thread("family")["wall_ns"] >= 0.1e9


def test_a_duration_is_kept_to_the_nanosecond(tmp_path):
    with family() as target:
        recording = rig.record(tmp_path, "-p", target.pid, "-d", "1300ms", "-F", 499)
    report = recording.json()
    assert (report["duration_ns"], report["frequency_hz"]) == (1_300_000_000, 499)
    assert [thread["wall_ns"] for thread in report["threads"]] == [1_300_000_000] * 3
    assert recording.stacks().time("idle", "[sleep]") == pytest.approx(1.3, abs=1e-6)


def test_a_cgroup_subtree_with_those_that_join_and_leave(path, cgroup):
    with family() as resident, family() as joiner, family() as outsider:
        (cgroup / "inner/cgroup.procs").write_text(str(resident.pid))
        with recorder(path, "--cgroup", cgroup) as dwell:
            time.sleep(0.3)
            before = time.monotonic()
            (cgroup / "cgroup.procs").write_text(str(joiner.pid))
            for process in (resident, joiner, outsider):
                add_visitors(process)
            (cgroup.parent / "cgroup.procs").write_text(str(joiner.pid))
            most = time.monotonic() - before
            time.sleep(0.3)
            recording = finish(dwell, path)
    threads = recording.json()["threads"]
    assert sorted(thread["name"] for thread in threads) == sorted([*RESIDENTS, *VISITORS] * 2)
    leader = next(thread for thread in threads if thread["tid"] == joiner.pid)
    assert 0.3 <= leader["wall_ns"] / 1e9 <= most
    idler = next(t for t in threads if t["pid"] == joiner.pid and t["name"] == "idler")
    stacks = recording.stacks("-t", idler["tid"])
    assert stacks.time() == pytest.approx(idler["wall_ns"] / 1e9, abs=1e-5)
    assert stacks.time("idle") == stacks.time()


def test_in_a_pid_namespace_the_whole_system_is_what_is_visible_there(tmp_path, path):
    script = f"""
        mkfifo {tmp_path}/in {tmp_path}/out
        {rig.workload("family")} <>{tmp_path}/in >{tmp_path}/out & echo $!
        read -r _ <{tmp_path}/out
        "$DWELL" record -q -d 500ms -o {path}
    """
    with family():
        pid = int(rig.in_namespace(script).stdout)
    recording = rig.Recording(path)
    threads = recording.json()["threads"]
    own = {"dwell", "dwell-sandbox", "dwell-parser"}
    assert {thread["process"] for thread in threads} == {"bash", "family"} | own
    assert {thread["pid"] for thread in threads if thread["process"] == "family"} == {pid}
    assert recording.thread("bash")["pid"] == 1
    assert recording.stacks().time("family", "idle") == pytest.approx(0.5, abs=1e-6)


def test_a_command_from_its_exec_with_its_descendants(tmp_path):
    recording = rig.record(tmp_path, "--", "sh", "-c", "sleep 0.1; exec tail -n0 /etc/passwd")
    assert names(recording) == {"sh", "sleep", "tail"}
    assert_slept(recording.thread("sleep")["sleep_ns"] / 1e9, 0.1, recording)


def test_paused_time_is_in_no_total(path):
    least = most = 0
    with family() as target, recorder(path, "-p", target.pid, "--paused") as dwell:
        add_visitors(target)
        for _ in range(2):
            most -= time.monotonic()
            send(dwell, signal.SIGUSR2)
            least -= time.monotonic()
            time.sleep(0.4)
            least += time.monotonic()
            send(dwell, signal.SIGUSR1)
            most += time.monotonic()
            time.sleep(0.3)
        recording = finish(dwell, path)
    report = recording.json()
    assert least <= report["duration_ns"] / 1e9 <= most
    assert {(t["name"], t["wall_ns"]) for t in report["threads"]} == {
        (name, report["duration_ns"]) for name in RESIDENTS
    }
    assert recording.stacks().time("idle") == pytest.approx(report["duration_ns"] / 1e9, abs=1e-5)


def test_realtime_stats(tmp_path):
    with family() as target:
        text = rig.record(
            tmp_path, "-p", target.pid, "-d", 2.5, "-F", 50, "--realtime-stats"
        ).stderr
    pattern = r"mean (\S+), min (\S+), max (\S+), deviation \S+ Hz +samples (\d+) +lost 0 +own CPU"
    mean, least, most, samples = map(float, re.findall(pattern, text)[-1])
    # A loaded machine can miss ticks, but has none to add.
    assert 0 < least <= mean <= most <= 55
    assert samples > 0


def test_a_terminal_gets_a_progress_line_and_a_pipe_does_not(tmp_path):
    ours, theirs = pty.openpty()
    with family() as target:
        arguments = ("-p", target.pid, "-d", 0.6)
        piped = rig.record(tmp_path, *arguments).stderr
        rig.record(tmp_path, *arguments, "--limit", 1, stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            shown += chunk
    assert re.search(rb"\rdwell: recorded 0\.\d of 0\.6 s, \d+ samples, 0 lost", shown)
    assert "samples, 0 lost" not in piped
    assert "\033" not in piped


def test_a_monitor_of_an_empty_cgroup_serves_an_empty_profile(tmp_path, cgroup):
    options = ("--cgroup", cgroup, *monitoring.listening(tmp_path))
    with monitoring.monitor(tmp_path / "history", *options) as monitor:
        response = monitor.request("/debug/pprof/profile?seconds=1")
    assert response.status == 200, response.body
    (tmp_path / "empty.pb.gz").write_bytes(response.body)
    shown = rig.run("go", "tool", "pprof", "-top", tmp_path / "empty.pb.gz").stdout
    assert "Duration: 1s, Total samples = 0" in shown
