"""Each command with threads, in a build that ends at the first data race. See races.mk."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import monitoring
import rig
import steering

# Processes that come and go, threads, Python frames, waits and work.
PYTHON = """
import threading, time
def work():
    for _ in range(20):
        sum(range(50000))
        time.sleep(0.005)
for _ in range(3):
    threading.Thread(target=work).start()
"""
BUSY = ("sh", "-c", 'while :; do /usr/bin/python3 -c "$0"; sleep 0.05; done', PYTHON)


@pytest.fixture(autouse=True)
def no_race(monkeypatch, tmp_path_factory):
    assert "__tsan_init" in rig.run("nm", rig.DWELL).stdout, "run `make test-races`"
    reports = tmp_path_factory.mktemp("reports")
    monkeypatch.setenv("TSAN_OPTIONS", f"halt_on_error=1 log_path={reports}/race")
    yield
    assert "".join(path.read_text() for path in reports.iterdir()) == ""


@pytest.fixture
def target():
    with rig.background(*BUSY) as process:
        yield process.pid


def test_recording_with_pauses(tmp_path, target):
    path = tmp_path / "r.dwell"
    options = ("-p", target, "-F", 499, "--wakers", "--realtime-stats", "-o", tmp_path / "r.html")
    with steering.recorder(path, *options) as process:
        for number in (signal.SIGUSR1, signal.SIGUSR2) * 2:
            rig.read_line(process)
            steering.send(process, number)
        rig.read_line(process)
        assert steering.finish(process, path).stacks().time() > 0


def test_recording_a_command(tmp_path):
    recording = rig.record(tmp_path, "--", "/usr/bin/python3", "-c", PYTHON)
    assert recording.stacks().time() > 0


def test_a_monitor_that_rotates_while_it_is_scraped(tmp_path, target):
    """A profile of 2 s is answered after 4, and its start must still be there."""
    options = ("-p", target, "--rotate", "1s", "--keep", "7s", *monitoring.listening(tmp_path))
    with monitoring.monitor(tmp_path / "history", *options) as monitor:
        with ThreadPoolExecutor() as pool:
            profiles = pool.map(monitor.request, ["/debug/pprof/profile?seconds=2"] * 2)
            monitor.metrics_when(lambda metrics: metrics.recorded > 10)
        assert [profile.status for profile in profiles] == [200, 200]
        monitor.stop()


def test_top_while_its_spool_turns(target):
    shown = rig.dwell("top", "-p", target, "-F", 999, "-n", 4, "--max-size", "128K").stdout
    assert shown.count("dwell top ") == 4
