"""dwell monitor's folder: rotation, bounds, and what it survives."""

import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from pytest import approx

import monitoring
import rig
import steering

MB = 1 << 20
ASLEEP = ("main", "outer", "inner", "[sleep]")


@pytest.fixture(scope="module")
def sleeper():
    with rig.background(rig.workload("never_wakes")) as process:
        rig.read_line(process)
        rig.wait_until(lambda: rig.process_state(process.pid) == "S")
        yield process.pid


@pytest.fixture(scope="module")
def running(tmp_path_factory, sleeper):
    """A monitor that has closed two recordings, and goes on."""
    folder = tmp_path_factory.mktemp("running") / "made/on/demand"
    with monitoring.monitor(folder, "-p", sleeper, "--rotate", "1s") as monitor:
        monitor.wait_for_files(3)
        yield monitor


def duration(recording, *view):
    return recording.json(*view)["duration_ns"] / 1e9


def test_a_second_monitor_leaves_the_folder_to_the_first(running, sleeper):
    result = rig.dwell("monitor", "--dir", running.folder, "-p", sleeper, check=False)
    assert result.returncode == 1
    assert "another dwell monitor" in result.stderr


def test_a_long_sleeper_is_in_every_file(running):
    for recording in map(rig.Recording, running.files()[:-2]):
        assert recording.stacks().time(*ASLEEP) == approx(duration(recording), abs=1e-5)
        assert recording.thread("never_wakes")["sleep_ns"] / 1e9 == duration(recording)


def test_nothing_falls_between_files(running):
    """A window counts real time, so a gap would leave it short."""
    history = rig.Recording(running.folder)
    window = ("--from", "250ms", "--to", "1750ms")
    assert duration(history, *window) == 1.5
    assert history.stacks(*window).time(*ASLEEP) == approx(1.5, abs=1e-5)


def test_the_last_minutes_can_be_read_while_it_runs(running):
    history = rig.Recording(running.folder)
    closed = sum(duration(rig.Recording(path)) for path in running.files()[:-2])
    assert history.stacks("--from", "-5m").time(*ASLEEP) >= closed - 1e-5
    assert history.stacks("--from", "-2s", "--to", "-500ms").time(*ASLEEP) == approx(1.5, abs=1e-5)


def test_it_keeps_its_files_private_and_does_not_listen(running):
    assert running.folder.stat().st_mode & 0o777 == 0o700
    assert {path.stat().st_mode & 0o777 for path in running.files()} == {0o600}

    process = Path(f"/proc/{running.process.pid}")
    links = rig.run("ls", "-l", process / "fd", check=False).stdout
    unix = {line.split()[6] for line in (process / "net/unix").read_text().splitlines()}
    assert set(re.findall(r"socket:\[(\d+)\]", links)) <= unix


def test_it_gives_up_privileges(running):
    status = Path(f"/proc/{running.process.pid}/status").read_text()
    cap_sys_admin = 21
    assert not int(re.search(r"CapPrm:\t(\w+)", status)[1], 16) >> cap_sys_admin & 1


def test_a_kill_loses_two_seconds_at_most_and_a_restart_nothing(tmp_path, sleeper):
    history = rig.Recording(tmp_path)
    with monitoring.monitor(tmp_path, "-p", sleeper, "--rotate", "2s") as monitor:
        started = time.monotonic()
        monitor.wait_for_files(1)
        time.sleep(1.5)
        ran = time.monotonic() - started
        monitor.process.kill()
    files = monitor.files()
    saved = history.stacks().time(*ASLEEP)
    assert saved >= ran - 2

    with monitoring.monitor(tmp_path, "-p", sleeper) as monitor:
        assert "no monitor wrote" not in monitor.said
        monitor.stop()
    *older, new = monitor.files()
    assert older == files
    assert history.stacks().time(*ASLEEP) == approx(saved + duration(rig.Recording(new)), abs=1e-4)


def test_keep_deletes_its_own_old_files_and_no_others(tmp_path, sleeper):
    rig.dwell("monitor", "--dir", tmp_path, "--", "true")
    (own,) = tmp_path.iterdir()
    look_alike = tmp_path / f"2001{own.name[4:]}"
    for copy in (tmp_path / "saved.dwell", look_alike, tmp_path / "notes.txt"):
        shutil.copy(own, copy)
    (tmp_path / f"2002{own.name[4:]}").symlink_to(own.name)
    others = set(tmp_path.iterdir()) - {own}
    for path in tmp_path.iterdir():
        os.utime(path, (0, 0), follow_symlinks=False)

    with monitoring.monitor(tmp_path, "-p", sleeper, "--keep", "2s") as monitor:
        assert "no monitor wrote there (3)" in monitor.said
        assert not own.exists()
        assert "dwell: deleted 1 recording older than 2s" in monitor.said
        with min(set(monitor.files()) - others).open() as first:
            rig.wait_until(lambda: not os.fstat(first.fileno()).st_nlink, "its deletion")
            assert time.time() - os.fstat(first.fileno()).st_mtime >= 2
        monitor.stop()
    assert others < set(tmp_path.iterdir())


def test_it_says_at_the_start_what_it_deletes(tmp_path):
    def start(*options):
        return rig.dwell("monitor", "--dir", tmp_path, *options, "--", "true").stderr

    said = start()
    assert "older than 24h (--keep), or to stay under 1G (--max-size)" in said
    assert "dwell: deleted" not in said
    (first,) = tmp_path.iterdir()
    os.truncate(first, 2 * MB)
    assert "deleted 1 recording, oldest first, to stay under 2M" in start("--max-size", "2M")
    assert not first.exists()


def test_a_monitor_that_can_t_start_deletes_nothing(tmp_path):
    rig.dwell("monitor", "--dir", tmp_path, "--", "true")
    (own,) = tmp_path.iterdir()
    os.utime(own, (0, 0))
    doomed = ("env", "DWELL_HOOK=none", rig.DWELL, "monitor")
    assert rig.run(*doomed, "--dir", tmp_path, "--", "true", check=False).returncode == 1
    assert own.exists()


def folder_size(folder):
    listing = rig.run("find", folder, "-type", "f", "-printf", "%s\n", check=False)
    return sum(map(int, listing.stdout.split()))


def test_max_size_deletes_the_oldest(tmp_path):
    crowd = (rig.workload("crowd"), "threads", 2500, 600_000, 0)
    sizes = []
    with rig.background(*crowd, stdin=subprocess.PIPE) as target:
        rig.read_line(target)
        with monitoring.monitor(tmp_path, "-p", target.pid, "--max-size", "1M") as monitor:
            first = monitor.files()[0]
            rig.wait_until(lambda: sizes.append(folder_size(tmp_path)) or not first.exists())
            monitor.stop()
    assert MB / 2 < max(sizes) <= MB
    assert len(rig.Recording(tmp_path).json()["threads"]) == 2501


def test_it_waits_out_a_full_disk(tmp_path, sleeper):
    disk = tmp_path / "disk"
    disk.mkdir()
    script = 'mount -t tmpfs -o size=4m small "$0" && exec "$@"'
    prefix = ("unshare", "--mount", "sh", "-c", script, disk)
    options = ("-p", sleeper, "--rotate", "1s", *monitoring.listening(tmp_path))
    with monitoring.monitor(disk, *options, prefix=prefix) as monitor:
        assert "may fill up" in monitor.said
        ballast = Path(f"/proc/{monitor.process.pid}/root{disk}/ballast")
        rig.run("cp", "/dev/zero", ballast, check=False)
        full = monitor.metrics_when(lambda metrics: not metrics.total("dwell_recording"))
        assert monitor.request("/debug/pprof/profile?seconds=1").status == 503

        ballast.unlink()
        later = monitor.metrics_when(lambda metrics: metrics.recorded > full.recorded)
        assert not later.fallen_since(full)
        assert later.total("dwell_interruptions_total") == 1
        assert later.total("dwell_state_seconds_total", state="sleep") == approx(later.recorded)
        assert re.search("is full.*recording again", monitor.stop(), re.DOTALL)


def test_it_ends_with_its_target(tmp_path):
    assert (
        rig.dwell("monitor", "--dir", tmp_path, "--", "sh", "-c", "exit 7", check=False).returncode
        == 7
    )
    with (
        steering.family() as target,
        monitoring.monitor(tmp_path, "-p", target.pid) as monitor,
    ):
        target.send_signal(signal.SIGKILL)
        assert "the target has ended" in monitor.process.communicate(timeout=rig.TIMEOUT)[0]
        assert monitor.process.returncode == 0
    assert steering.names(rig.Recording(tmp_path)) == {"sh", "family", "worker", "idler"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--listen 127.0.0.1:0", "--listen needs --token-file"),
        ("--listen 127.0.0.1:0 --no-auth --token-file t", "choose one of"),
        ("--listen 9935 --no-auth", "an address and a port"),
        ("--listen 127.0.0.1:0 --no-auth --max-series 3", "--max-series takes"),
        ("--listen 127.0.0.1:0 --no-auth --activity a=(", "bad --activity"),
        ("--per-thread", "--per-thread needs --listen"),
        ("--keep 0s", "--keep takes"),
        ("--keep 7", "--keep needs a unit, as in 7d, 7h"),
        ("--keep 1.5", "--keep needs a unit"),
        ("--keep 1m --rotate 2m", "--keep 1m is shorter than --rotate"),
        ("--rotate 2d", "--keep 24h is shorter than --rotate"),
        ("--max-size 2000000", "--max-size needs a unit"),
        ("--max-size 1K", "--max-size takes"),
        ("history", "unexpected 'history'"),
    ],
)
def test_wrong_usage_makes_nothing(tmp_path, options, message):
    arguments = ("--dir", tmp_path / "new", *options.split(), "--", "true")
    result = rig.dwell("monitor", *arguments, check=False)
    assert result.returncode == 2
    assert message in result.stderr
    assert not list(tmp_path.iterdir())


def test_systemd_accepts_the_service(tmp_path):
    text = (rig.ROOT / "user/monitor/dwell-monitor.service").read_text()
    unit = tmp_path / "dwell-monitor.service"
    unit.write_text(text.replace("/usr/bin/dwell", str(rig.DWELL)))
    assert rig.run("systemd-analyze", "verify", "--man=no", unit).stderr == ""
